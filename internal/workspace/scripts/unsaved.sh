# Prints the id of the tree, or "same" if that is the base's; a line for each thing
# that exists only in the clone; an empty line; and the ignored paths.
tree=$(git rev-parse "${work:-$empty}^{tree}")
if [ "$tree" = "$(git rev-parse "${BASE:-$empty}^{tree}")" ]; then echo same; else echo "$tree"; fi
if [ "$work" != "$head" ] && unpushed "$work" $HANDED_OFF; then
	echo "uncommitted changes"
fi
if [ -n "$head" ] && ! git symbolic-ref -q HEAD >/dev/null && unpushed "$head" $HANDED_OFF; then
	echo "commits on no branch"
fi
side_tips | while read -r commit name; do
	if ! unpushed "$commit" $HANDED_OFF; then continue; fi
	case $name in
	worktree-*) echo "work in the worktree ${name#*-}" ;;
	staged) echo "changes that are only staged" ;;
	*) echo "commits on $name" ;;
	esac
done
if [ -e /tmp/incomplete ]; then echo "files that git cannot add"; fi

repositories_with_work
echo
ignored_paths

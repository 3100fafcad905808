# Prints a line for each thing that exists only in the clone.
if [ "$work" != "$head" ] && unpushed "$work" $HANDED_OFF; then
	echo "uncommitted changes"
fi
if [ -n "$head" ] && ! git symbolic-ref -q HEAD >/dev/null && unpushed "$head" $HANDED_OFF; then
	echo "commits on no branch"
fi
side_tips | while read -r commit name; do
	if unpushed "$commit" $HANDED_OFF; then echo "commits on $name"; fi
done
if [ -n "$incomplete" ]; then echo "files that git cannot add"; fi

git -c core.quotepath=off ls-files --stage | sed -n 's/^160000 [^\t]*\t//p' | while read -r path; do
	if [ -e "$path/.git" ] || [ ! -d "$path" ]; then (
		unset GIT_DIR GIT_WORK_TREE
		left=$(git -C "$path" status --porcelain && git -C "$path" rev-list -1 HEAD --branches --not --remotes) ||
			left=unknown
		if [ -n "$left" ]; then echo "the repository in $path"; fi
	) fi
done

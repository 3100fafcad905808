# Gives the new clone in /heir this one's commits, LFS content and uncommitted changes.
heir() (
	unset GIT_DIR GIT_WORK_TREE GIT_OBJECT_DIRECTORY
	git -C /heir "$@"
)
if [ -z "$work" ]; then exit; fi
known=
if [ -n "$START" ] && heir cat-file -e "$START" 2>/dev/null; then known=^$START; fi
printf '%s\n' "$work" $BASE $known | git pack-objects --quiet --revs --stdout | heir index-pack --stdin --strict >/dev/null
for objects in $from/lfs/objects "$SCRATCH/lfs/objects"; do
	if [ -d "$objects" ]; then
		mkdir -p /heir/.git/lfs/objects
		(cd "$objects" && find . -type f -exec cp -n --parents -t /heir/.git/lfs/objects {} +)
	fi
done
heir read-tree --reset -u "$work"
if [ -n "$head" ]; then heir reset --quiet "$head"; fi

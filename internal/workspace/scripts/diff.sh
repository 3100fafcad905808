# The arguments are options of git diff-tree.
side_tips | while read -r commit name; do
	if unpushed "$commit" $work; then echo "note: not shown: $name, which handoff brings as a branch of its own" >&2; fi
done
note_gaps "not shown"
# With no tree and no index in view, the clone's attributes cannot pass a text file off as binary.
mkdir /tmp/empty
cd /tmp/empty
GIT_WORK_TREE=/tmp/empty GIT_INDEX_FILE=/tmp/empty/index \
	git diff-tree -r --find-renames "$@" "$since" "${work:-$empty}"

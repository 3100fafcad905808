# Finishes the copy of a checkout, and prints a commit of all that is in it.
# Stdin has the index's entries for the files that the host's git finds touched, or is
# told not to look at. Of the others, size and time tell that the copy is what the index
# has. The file left-out lists the paths that were not copied, and that must not count
# as deleted.
cd /clone
configure .git "$@"
spare_left_out() {
	if [ -s /history/left-out ]; then
		xargs -0r git --literal-pathspecs ls-files -z -- </history/left-out | git update-index -z --skip-worktree --stdin
	fi
}
spare_left_out
if [ -f .git/index ]; then
	cp -p .git/index /tmp/index
	cp .git/index /history/users-index # what the user staged is not the agent's work
fi
export GIT_INDEX_FILE=/tmp/index GIT_OBJECT_DIRECTORY=/history/base
printf '[core]\ncheckStat = minimal\ntrustctime = false\nsplitIndex = false\nsparseCheckout = false\nfsync = none\nlooseCompression = 1\nbigFileThreshold = 32m\n' >/tmp/config
git() { command git -c include.path=/tmp/config "$@"; }
{
	cat
	for filter in $FILTERS; do git ls-files -zs ":(attr:filter=$filter)"; done
} >/tmp/touched
if [ -s /tmp/touched ]; then
	git update-index -z --index-info </tmp/touched # which clears their flags
	spare_left_out
fi
git add --all --ignore-errors 2>/tmp/errors || if grep -ie "no space left" -e "quota exceeded" -e "out of diskspace" /tmp/errors >&2; then exit 1; fi
tree=$(git write-tree)
git diff-tree -r -z --name-status --diff-filter=AM "${START:-$(git mktree </dev/null)}" "$tree" >/history/uncommitted
seal "$START" "$tree" "Add what was uncommitted when the session started"

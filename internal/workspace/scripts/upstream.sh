# Sets $since to where a pull request would start: the base, or the newest commit
# of the upstream branch that the work has taken in. What the agent pushed there
# is its own, so only fetches count.
since=${BASE:-$empty}
fetched=$(for branch in "$(git symbolic-ref -q refs/remotes/origin/HEAD)" ${BRANCH:+"refs/remotes/origin/$BRANCH"} refs/remotes/origin/main refs/remotes/origin/master; do
	git rev-list -g -1 --grep-reflog='^fetch' --grep-reflog='^pull' "$branch" -- 2>/dev/null || true
done)
if [ -n "$BASE" ] && [ -z "$HERE" ] && [ -n "$fetched" ] && fork=$(git merge-base "$work" "$BASE" $fetched) &&
	! git merge-base --is-ancestor "$fork" "$BASE"; then
	since=$fork
	echo "note: not shown: what it took in from upstream, $(git rev-parse --short "$BASE")..$(git rev-parse --short "$fork")" >&2
fi

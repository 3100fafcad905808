# Puts the clone's files and current branch back to $STEP_WORK and $STEP_HEAD. The
# index in /history has its files as they are, and ignored ones stay.
cd /clone
(
	export GIT_DIR=/tmp/git GIT_WORK_TREE=/clone GIT_OBJECT_DIRECTORY=/history/objects
	own_git_dir /tmp
	mkdir /tmp/lfs
	ln -s /history/lfs/objects /tmp/lfs
	take $GIT_DIR /history/index
	git read-tree --reset -u ${STEP_WORK:---empty}
)
if ! GIT_DIR=$from git rev-parse --git-dir >/dev/null 2>&1; then
	mkdir -p $from/objects/info $from/refs
	take $from /history/objects/HEAD /history/objects/config /history/shallow /history/lfs
fi
if [ -n "$HERE" ]; then
	echo /history/base >$from/objects/info/alternates
elif ! git cat-file -e "$START" 2>/dev/null; then
	cp -Rn /history/base/. $from/objects
fi
if [ -n "$STEP_HEAD" ]; then
	cp -Rn /history/objects/[0-9a-f][0-9a-f] /history/objects/pack $from/objects 2>/dev/null || true
	rm -f $from/index.lock
	git -c core.hooksPath=/dev/null update-ref -m "sylph-sbx: back to a step" HEAD "$STEP_HEAD"
	git -c core.hooksPath=/dev/null read-tree --reset "$STEP_HEAD"
fi

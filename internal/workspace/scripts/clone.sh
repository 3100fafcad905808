# Clones $REPO, at $BRANCH if set, unless a clone is there; prints its HEAD.
# $ORIGIN, if set, replaces $REPO as its remote, which the agent cannot see.
# The .git folder moves into place last, so a clone cut short is started again.
partial=/clone/.sylph-sbx-clone
cd /clone
if [ ! -e .git ]; then
	if [ ! -e $partial ] && [ -n "$(find . ! -type d | head -n 1)" ]; then
		echo "the workspace holds files but no clone; empty it, or use another" >&2
		exit 1
	fi
	rm -rf $partial
	mkdir $partial
	# --no-local leaves behind the objects that no branch reaches, such as stashes.
	git clone --quiet --no-local --no-checkout ${BRANCH:+"--branch=$BRANCH"} -- "$REPO" $partial/new
	if git -C $partial/new rev-parse -q --verify HEAD >/dev/null; then
		git --git-dir=$partial/new/.git --work-tree=. reset --quiet --hard
	fi
	if [ -n "$ORIGIN" ]; then git -C $partial/new config -- remote.origin.url "$ORIGIN"; fi
	mv $partial/new/.git .git
fi
rm -rf $partial
git rev-parse -q --verify 'HEAD^{commit}' || [ $? = 1 ]

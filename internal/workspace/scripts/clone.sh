# Clones $REPO, at $BRANCH if set, unless a clone is there; prints its HEAD.
# $PARTIAL is the filter of a $REPO that lacks some objects, and $SPARSE its list
# of folders. The arguments are pairs of a key and a value for the clone's config.
# The .git folder moves into place last, so a clone cut short is started again.
partial=/clone/.sylph-sbx-clone
new=$partial/new
cd /clone
if [ ! -e .git ]; then
	if [ ! -e $partial ] && [ -n "$(find . ! -type d | head -n 1)" ]; then
		echo "the workspace holds files but no clone; empty it, or use another" >&2
		exit 1
	fi
	rm -rf $partial
	mkdir $partial
	serve='git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true upload-pack'
	depth=
	case $PARTIAL in *tree:*) depth=--depth=1 ;; esac # git cannot serve a commit whose tree it lacks
	# --no-local leaves behind the objects that no branch reaches, such as stashes.
	git clone --quiet --no-local --no-checkout --origin origin ${BRANCH:+"--branch=$BRANCH"} \
		$depth ${PARTIAL:+--filter=blob:none "--upload-pack=$serve"} -- "$REPO" $new
	if [ -n "$SPARSE" ]; then
		mkdir -p $new/.git/info
		cp "$SPARSE" $new/.git/info/
		git -C $new config core.sparseCheckout true
	fi
	if git -C $new rev-parse -q --verify HEAD >/dev/null; then
		git ${PARTIAL:+-c "remote.origin.uploadpack=$serve"} --git-dir=$new/.git --work-tree=. reset --quiet --hard
	fi
	configure $new/.git "$@"
	mv $new/.git .git
fi
rm -rf $partial
git rev-parse -q --verify 'HEAD^{commit}' || [ $? = 1 ]

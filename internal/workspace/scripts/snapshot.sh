# Makes a git folder of our own for the read-only clone, so that its config and
# hooks can neither break nor falsify what follows. Sets $head, and $work to a
# commit of all that is in the tree. Either is empty if there is none.
from=/clone/.git
export GIT_DIR=/tmp/git GIT_WORK_TREE=/clone
export GIT_NO_REPLACE_OBJECTS=1 # or a diff would show other content than a bundle holds
cd /clone
if [ ! -d $from/objects ]; then
	echo "its .git folder is gone" >&2
	exit 1
fi
mkdir -p $GIT_DIR/objects/info $GIT_DIR/info $GIT_DIR/refs
echo $from/objects >$GIT_DIR/objects/info/alternates
for file in $from/HEAD $from/refs $from/packed-refs $from/reftable $from/logs \
	$from/shallow $from/index $from/sharedindex.*; do
	if [ -e "$file" ]; then cp -RP --preserve=timestamps "$file" $GIT_DIR/; fi
done
find $GIT_DIR ! -type d ! -type f -delete # git would wait on a pipe
if [ ! -f $GIT_DIR/HEAD ]; then echo "ref: refs/heads/main" >$GIT_DIR/HEAD; fi
if [ -f $from/info/exclude ]; then cp $from/info/exclude $GIT_DIR/info/; fi
{
	printf '[core]\nrepositoryformatversion = 1\nfsmonitor = false\ncommitGraph = false\n[extensions]\n'
	if [ ${#BASE} = 64 ]; then echo "objectformat = sha256"; fi
	if [ -d $from/reftable ]; then echo "refstorage = reftable"; fi
} >$GIT_DIR/config

head=$(git rev-parse -q --verify 'HEAD^{commit}') || head=
empty=$(git mktree </dev/null)
git ls-files >/dev/null 2>&1 || { rm -f $GIT_DIR/index; git read-tree "${head:-$empty}"; }
# These two flags would hide an edit. An absent file keeps the second, for a sparse checkout.
git ls-files -zv | sed -zn 's/^[[:lower:]] //p' | git update-index -z --no-assume-unchanged --stdin
git ls-files -zt | sed -zn 's/^S //p' |
	xargs -0r sh -c 'for file; do [ ! -e "$file" ] || printf "%s\0" "$file"; done' sh |
	git update-index -z --no-skip-worktree --stdin
incomplete=
git add --all --ignore-errors 2>/tmp/errors || incomplete=yes
if grep -q "could not open directory" /tmp/errors; then incomplete=yes; fi
tree=$(git write-tree)

# The same tree gives the same commit, by which a later run knows it again.
work=$head
if [ "$tree" != "$(git rev-parse "${head:-$empty}^{tree}")" ]; then
	date="@$(git log -1 --no-show-signature --format=%ct "$head" 2>/dev/null || echo 0) +0000"
	work=$(GIT_AUTHOR_NAME=sylph-sbx GIT_AUTHOR_EMAIL=sylph-sbx@localhost GIT_AUTHOR_DATE=$date \
		GIT_COMMITTER_NAME=sylph-sbx GIT_COMMITTER_EMAIL=sylph-sbx@localhost GIT_COMMITTER_DATE=$date \
		git commit-tree --no-gpg-sign ${head:+-p "$head"} -m "Add uncommitted changes" "$tree")
fi

# unpushed COMMIT [KNOWN...]: whether no remote and none of KNOWN has COMMIT.
unpushed() {
	commit=$1
	shift
	[ -n "$(git rev-list -1 --ignore-missing "$commit" --not --remotes $BASE "$@" || echo unknown)" ]
}

# Prints "COMMIT NAME" for each branch and stash entry, and for each tag of a
# commit that was made here. Of other tags nothing says whether a remote has them.
side_tips() {
	git for-each-ref --format='%(objectname) %(refname:strip=2)' refs/heads
	git rev-list -g --grep-reflog=^commit HEAD >/tmp/made 2>/dev/null || true
	git show-ref --tags --dereference | grep -Ff /tmp/made | sed 's| refs/tags/| tag-|; s|\^{}$||'
	git rev-list -g refs/stash 2>/dev/null | { n=0; while read -r commit; do
		echo "$commit stash-$n"
		n=$((n + 1))
	done; }
}

# Makes a git folder of our own for the read-only clone, so that its config and
# hooks can neither break nor falsify what follows. Sets $head, and $work to a
# commit of all that is in the tree. Either is empty if there is none.
# New objects go to $SCRATCH. With $CONTENT empty, files are only hashed.
from=/clone/.git
export GIT_DIR=/tmp/git GIT_WORK_TREE=/clone GIT_OBJECT_DIRECTORY=$SCRATCH/objects LC_ALL=C
export GIT_NO_REPLACE_OBJECTS=1 # or a diff would show other content than a handoff brings
export GIT_AUTHOR_NAME=sylph-sbx GIT_AUTHOR_EMAIL=sylph-sbx@localhost
export GIT_COMMITTER_NAME=sylph-sbx GIT_COMMITTER_EMAIL=sylph-sbx@localhost
cd /clone
if [ ! -d $from/objects ]; then
	echo "its .git folder is gone" >&2
	exit 1
fi
mkdir -p "$GIT_OBJECT_DIRECTORY/info" $GIT_DIR/info $GIT_DIR/refs
echo $from/objects >"$GIT_OBJECT_DIRECTORY/info/alternates"

# take FOLDER FILE...: copies those that exist.
take() {
	into=$1
	shift
	for file; do
		if [ -e "$file" ]; then cp -RP --preserve=timestamps "$file" "$into/"; fi
	done
	find "$into" ! -type d ! -type f -delete # git would wait on a pipe
}
take $GIT_DIR $from/HEAD $from/refs $from/packed-refs $from/reftable $from/logs $from/shallow $from/index $from/sharedindex.*
take $GIT_DIR/info $from/info/exclude
if [ ! -f $GIT_DIR/HEAD ]; then echo "ref: refs/heads/main" >$GIT_DIR/HEAD; fi
{
	printf '[lfs]\nstorage = %s/lfs\n[pack]\nthreads = 1\nwindowMemory = 32m\n' "$SCRATCH"
	printf '[core]\nrepositoryformatversion = 1\nfsmonitor = false\ncommitGraph = false\nfsync = none\n'
	printf 'looseCompression = 1\nbigFileThreshold = 32m\npackedGitWindowSize = 16m\npackedGitLimit = 128m\n[extensions]\n'
	if [ ${#BASE} = 64 ]; then echo "objectformat = sha256"; fi
	if [ -d $from/reftable ]; then echo "refstorage = reftable"; fi
} >$GIT_DIR/config
empty=$(git mktree </dev/null)

add_all() {
	if [ -n "$CONTENT" ]; then
		git add --all --ignore-errors ${IGNORED:+--force}
		return
	fi
	status=0
	git add --all --ignore-errors --intent-to-add || status=1
	git diff-files -z --name-only --ignore-submodules=dirty | git update-index -z --info-only --remove --stdin || status=1
	return $status
}

# Prints a commit of all that is in the current work tree, or its HEAD if that is all.
capture() {
	parent=$(git rev-parse -q --verify 'HEAD^{commit}') || parent=
	git ls-files >/dev/null 2>&1 || { rm -f "$GIT_DIR/index"; git read-tree "${parent:-$empty}"; }
	# These two flags would hide an edit. An absent file keeps the second, for a sparse checkout.
	git ls-files -zv | sed -zn 's/^[[:lower:]] //p' | git update-index -z --no-assume-unchanged --stdin
	git ls-files -zt | sed -zn 's/^S //p' |
		xargs -0r sh -c 'for file; do [ ! -e "$file" ] || printf "%s\0" "$file"; done' sh |
		git update-index -z --no-skip-worktree --stdin
	if ! add_all 2>/tmp/errors || grep -q "could not open directory" /tmp/errors; then
		if grep -ie "no space left" -e "quota exceeded" /tmp/errors >&2; then exit 1; fi
		: >/tmp/incomplete
	fi
	seal "$parent" "$(git write-tree --missing-ok)"
}

# seal PARENT TREE: the same two give the same commit, by which a later run knows it again.
seal() {
	if [ "$2" = "$(git rev-parse "${1:-$empty}^{tree}")" ]; then
		echo "$1"
		return
	fi
	date="@$(git log -1 --no-show-signature --format=%ct "$1" 2>/dev/null || echo 0) +0000"
	GIT_AUTHOR_DATE=$date GIT_COMMITTER_DATE=$date git commit-tree --no-gpg-sign ${1:+-p "$1"} -m "Add uncommitted changes" "$2"
}

head=$(git rev-parse -q --verify 'HEAD^{commit}') || head=
work=$(capture)

# Prints "COMMIT worktree-NAME" for a linked worktree. Its record has the path
# that the agent saw, of which some ending leads to it from here.
capture_linked() (
	name=${1##*/}
	export GIT_DIR=/tmp/git/worktrees/$name
	mkdir -p "$GIT_DIR"
	take "$GIT_DIR" "$1/HEAD" "$1/reftable" "$1/index" "$1"/sharedindex.*
	echo ../.. >"$GIT_DIR/commondir"
	path=$(head -c 4096 "$1/gitdir")
	until [ -f "/clone/$path" ] && grep -qF "/worktrees/$name" "/clone/$path" || [ "$path" = "${path#*/}" ]; do path=${path#*/}; done
	if [ -f "/clone/$path" ]; then
		cd "/clone/${path%.git}"
		export GIT_WORK_TREE="$PWD"
		commit=$(capture)
	else
		commit=$(git rev-parse -q --verify 'HEAD^{commit}') || commit=
	fi
	if [ -n "$commit" ] && [ -z "$(git for-each-ref --points-at "$commit" refs/heads)" ]; then echo "$commit worktree-$name"; fi
)
for record in $from/worktrees/*; do
	if [ -f "$record/HEAD" ] && [ -f "$record/gitdir" ]; then capture_linked "$record"; fi
done >/tmp/linked

# unpushed COMMIT [KNOWN...]: whether no remote and none of KNOWN has COMMIT.
unpushed() {
	commit=$1
	shift
	[ -n "$(git rev-list -1 --ignore-missing "$commit" --not --remotes $BASE "$@" || echo unknown)" ]
}

# Prints "COMMIT NAME" for each branch, linked worktree and stash entry, and for each
# tag of a commit that was made here. Of other tags nothing says whether a remote has them.
side_tips() {
	git for-each-ref --format='%(objectname) %(refname:strip=2)' refs/heads
	cat /tmp/linked
	git rev-list -g --grep-reflog=^commit HEAD >/tmp/made 2>/dev/null || true
	git show-ref --tags --dereference | grep -Ff /tmp/made | sed 's| refs/tags/| tag-|; s|\^{}$||'
	git rev-list -g refs/stash 2>/dev/null | { n=0; while read -r commit; do
		echo "$commit stash-$n"
		n=$((n + 1))
	done; }
}

# Prints a NUL after each file or folder that git ignores.
ignored_paths() {
	git status --porcelain -z --no-renames --ignore-submodules=all --untracked-files=normal --ignored=matching | sed -zn 's/^!! //p'
}

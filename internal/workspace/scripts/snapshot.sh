# Makes a git folder of our own for the read-only clone, so that its config and
# hooks can neither break nor falsify what follows. Sets $head, and $work to a
# commit of all that is in the tree. Either is empty if there is none.
# New objects go to $SCRATCH. With $CONTENT empty, files are only hashed.
# With $STEP, the two are those of that checkpoint.
export GIT_DIR=/tmp/git GIT_WORK_TREE=/clone GIT_OBJECT_DIRECTORY=$SCRATCH/objects
cd /clone
if [ ! -d $from/objects ] && [ ! -d /history/base ]; then
	echo "its .git folder is gone" >&2
	exit 1
fi
mkdir -p "$GIT_OBJECT_DIRECTORY/info"
for objects in /history/base /history/objects $from/objects; do
	if [ -d $objects ]; then echo $objects; fi
done >"$GIT_OBJECT_DIRECTORY/info/alternates"
own_git_dir "$SCRATCH"
take $GIT_DIR /history/shallow $from/HEAD $from/refs $from/packed-refs $from/reftable $from/logs $from/shallow $from/index $from/sharedindex.*
take $GIT_DIR/info $from/info/exclude
if [ ! -f $GIT_DIR/HEAD ]; then echo "ref: refs/heads/main" >$GIT_DIR/HEAD; fi
if [ -d $from/reftable ]; then echo "refstorage = reftable" >>$GIT_DIR/config; fi
if [ ! -d $from/objects ] && [ -n "$START" ]; then
	git update-ref --no-deref HEAD "$START"
	git read-tree "$START"
fi
# A remote that the agent made of a folder may have gone with its sandbox.
mkdir /tmp/theirs
take /tmp/theirs $from/config
git config -f /tmp/theirs/config --name-only --get-regexp '^remote\..*\.(push)?url$' '^(file:|/|[^:]*$)' 2>/dev/null |
	sed -En '/^remote\.origin\./d; s|^remote\.(.*)\.[a-z]+$|refs/remotes/\1/|p' |
	xargs -d '\n' -r git for-each-ref --format='delete %(refname)' | git update-ref --no-deref --stdin
# What the user's checkout had is as safe as what a remote has.
if [ -s /history/known ]; then
	grep -v ' refs/tags/' /history/known | sed -E 's|(.*) (.*)|update refs/remotes/sylph-sbx-start/\2 \1|' | git update-ref --stdin
fi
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
	git update-index -q --unmerged --ignore-submodules --refresh >/dev/null 2>&1 || true # or each file that was only touched is stored again
	if ! add_all 2>/tmp/errors || grep -q "could not open directory" /tmp/errors; then
		if grep -ie "no space left" -e "quota exceeded" -e "out of diskspace" /tmp/errors >&2; then exit 1; fi
		: >/tmp/incomplete
	fi
	seal "$parent" "$(git write-tree --missing-ok)"
}

if [ -n "$STEP" ]; then
	head=$STEP_HEAD work=$STEP_WORK
else
	head=$(git rev-parse -q --verify 'HEAD^{commit}') || head=
	take /tmp/theirs $GIT_DIR/index
	work=$(capture)
fi

# Prints "COMMIT staged" if the index has a change of which the files show no trace.
only_staged() (
	export GIT_INDEX_FILE=/tmp/theirs/index
	staged() { git diff-index --cached --diff-filter=AMT --ita-invisible-in-index "${head:-$empty}" 2>/dev/null || true; }
	(export GIT_INDEX_FILE=/history/users-index && staged) >/tmp/users
	staged | grep -vxFf /tmp/users | cut -f 2 >/tmp/staged
	if [ -s /tmp/staged ] && git diff-tree -r --name-only "${head:-$empty}" "${work:-$empty}" | grep -qvxFf - /tmp/staged &&
		tree=$(git write-tree 2>/dev/null); then
		echo "$(seal "$head" "$tree" "Add what was only staged") staged"
	fi
)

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
	if [ -z "$STEP" ] && [ -f "$record/HEAD" ] && [ -f "$record/gitdir" ]; then capture_linked "$record"; fi
done >/tmp/linked

# unpushed COMMIT [KNOWN...]: whether no remote and none of KNOWN has COMMIT.
unpushed() {
	commit=$1
	shift
	[ -n "$(git rev-list -1 --ignore-missing "$commit" --not --remotes $BASE "$@" || echo unknown)" ]
}

# Prints "COMMIT NAME" for each branch, linked worktree, stash entry and other ref, such as
# git's notes, for the index, and for each tag of a commit that was made here.
# Of other tags nothing says whether a remote has them.
side_tips() {
	if [ -n "$STEP" ]; then return; fi
	git for-each-ref --format='%(objectname) %(refname:strip=2)' refs/heads
	git for-each-ref --format='%(objecttype) %(objectname) %(refname)' |
		sed -En '\, refs/(heads/|tags/|remotes/|stash$|bisect/|prefetch/|original/|rewritten/|pull/|merge-requests/),d; s,^commit (.*) refs/,\1 ref-,p'
	cat /tmp/linked
	only_staged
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

# Prints a line for each repository inside that holds work of its own.
repositories_with_work() {
	git ls-files -z --stage | sed -zn 's/^160000 [^\t]*\t//p' | xargs -0r sh -c '
		unset GIT_DIR GIT_WORK_TREE GIT_OBJECT_DIRECTORY
		for path; do
			if [ ! -e "$path/.git" ] || grep -qs "^gitdir: .*/worktrees/" "$path/.git"; then continue; fi
			left=$(git -C "$path" status --porcelain && git -C "$path" rev-list -1 HEAD --branches --glob="refs/stash*" --not --remotes) ||
				left=unknown
			if [ -n "$left" ]; then printf "the repository in %s" "$path" | tr "\n" " "; echo; fi
		done' sh
}

# Says what $work lacks. A line on stderr that starts with "note: " is for the user.
note_gaps() {
	if [ -e /tmp/incomplete ]; then echo "note: $1: files that git cannot add" >&2; fi
	if [ -z "$STEP" ]; then repositories_with_work | sed "s/^/note: $1: the changes inside /" >&2; fi
}

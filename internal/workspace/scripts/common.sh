export GIT_NO_REPLACE_OBJECTS=1 # or a diff would show other content than a handoff brings
export LC_ALL=C

# seal PARENT TREE [SUBJECT]: prints a commit of the tree, or the parent if that is
# one. The same two give the same commit, by which a later run knows it again.
seal() (
	[ -n "$2" ]
	# Until an agent in a copy of the checkout commits, its work lies on the user's uncommitted changes.
	if [ -z "${3:-}" ] && [ "$1" = "$START" ]; then set -- "$BASE" "$2"; fi
	was="$(git hash-object -t tree /dev/null) 0"
	if [ -n "$1" ]; then was=$(git log -1 --no-show-signature --format='%T %ct' "$1"); fi
	if [ "$2" = "${was% *}" ]; then
		echo "$1"
		exit
	fi
	export GIT_AUTHOR_NAME=sylph-sbx GIT_AUTHOR_EMAIL=sylph-sbx@localhost GIT_AUTHOR_DATE="@${was#* } +0000"
	export GIT_COMMITTER_NAME=sylph-sbx GIT_COMMITTER_EMAIL=sylph-sbx@localhost GIT_COMMITTER_DATE="@${was#* } +0000"
	git commit-tree --no-gpg-sign ${1:+-p "$1"} -m "${3:-Add uncommitted changes}" "$2"
)

# own_git_dir STORAGE: makes $GIT_DIR with a config that owes nothing to the agent.
own_git_dir() {
	mkdir -p "$GIT_DIR/info" "$GIT_DIR/refs"
	echo "ref: refs/heads/main" >"$GIT_DIR/HEAD"
	{
		printf '[include]\npath = /history/config\n[lfs]\nstorage = %s/lfs\n[pack]\nthreads = 1\nwindowMemory = 32m\n' "$1"
		printf '[core]\nrepositoryformatversion = 1\nfsmonitor = false\ncommitGraph = false\nfsync = none\nsplitIndex = false\n'
		printf 'looseCompression = 1\nbigFileThreshold = 32m\npackedGitWindowSize = 16m\npackedGitLimit = 128m\n[extensions]\n'
		if [ ${#BASE} = 64 ]; then echo "objectformat = sha256"; fi
	} >"$GIT_DIR/config"
}

# take FOLDER FILE...: copies those that exist.
take() {
	into=$1
	shift
	for file; do
		if [ -e "$file" ]; then cp -RP --preserve=timestamps "$file" "$into/"; fi
	done
	find "$into" ! -type d ! -type f -delete # git would wait on a pipe
}

from=/clone/.git

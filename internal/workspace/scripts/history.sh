# Checkpoints of the read-only clone. Their objects and index are in /history, with
# a copy of the objects that the session started from, so none needs the clone's .git.
export GIT_DIR=/tmp/git GIT_WORK_TREE=/clone GIT_OBJECT_DIRECTORY=/history/objects GIT_INDEX_FILE=/history/index
cd /clone

# Prints the clone's HEAD, if it has one.
their_head() {
	[ -f $from/HEAD ] && read -r line <$from/HEAD && echo "$line" >/tmp/theirs/HEAD &&
		GIT_DIR=/tmp/theirs git rev-parse -q --verify HEAD
}

open() {
	rm -rf /history/index.lock /history/new
	if [ ! -d /history/objects ]; then
		mkdir -p /history/new/info
		if [ ! -d /history/base ]; then
			cp -RP --reflink=auto $from/objects /history/new/base
			rm -f /history/new/base/info/alternates
			mv /history/new/base /history/
		fi
		take /history/new $from/lfs $from/shallow $from/index $from/sharedindex.* $from/config $from/HEAD
		for file in lfs shallow index; do if [ -e /history/new/$file ]; then mv /history/new/$file /history/; fi; done
		echo ../base >/history/new/info/alternates
		mv /history/new /history/objects
	fi
	(GIT_DIR=/tmp/theirs own_git_dir /tmp)
	rmdir /tmp/theirs/refs
	ln -s $from/refs $from/packed-refs $from/reftable /tmp/theirs
	if [ -d $from/reftable ]; then echo "refstorage = reftable" >>/tmp/theirs/config; fi
	own_git_dir /history
	take $GIT_DIR /history/shallow /history/objects/sharedindex.*
	take $GIT_DIR/info $from/info/exclude
	git update-index -q --unmerged --refresh --force-write-index >/dev/null || git read-tree ${BASE:---empty}
}

# look HEAD ROOM: takes in the commits since HEAD, and prints the new HEAD and the paths that have changed.
look() {
	head=$(their_head) || head=$1
	if [ "$head" != "$1" ]; then
		printf '%s\n' "$head" ${1:+"^$1"} ${START:+"^$START"} |
			GIT_ALTERNATE_OBJECT_DIRECTORIES=$from/objects git pack-objects --quiet --revs --stdout |
			git unpack-objects -q --max-input-size="$2"
		git read-tree --reset "$head" # for the ignored files that it tracks
	fi
	echo "$head"
	git ls-files -z --others --exclude-standard >/tmp/others & # the agent waits for both
	git ls-files -z --modified
	wait $!
	if [ -s /tmp/others ]; then exec cat /tmp/others; fi
}

# Stores the files whose paths are on stdin. The slower way copes with a folder that is now a link.
stage() { git update-index -z --add --remove --replace --stdin 2>/dev/null || git add --all; }

# keep HEAD TREE: prints the tree of what is staged, its commit, and how it differs from TREE.
keep() {
	tree=$(git write-tree)
	echo "$tree"
	seal "$1" "$tree"
	if [ -n "$2" ]; then git diff-tree -r -z --name-only "$2" "$tree"; fi
}

"$@"

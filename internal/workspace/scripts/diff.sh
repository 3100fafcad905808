# The arguments are options of git diff-tree. With no tree and no index in
# view, the clone's attributes cannot pass a text file off as binary.
mkdir /tmp/empty
cd /tmp/empty
GIT_WORK_TREE=/tmp/empty GIT_INDEX_FILE=/tmp/empty/index \
	git diff-tree -r --find-renames "$@" "${BASE:-$empty}" "$tree"

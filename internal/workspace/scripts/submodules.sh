# Checks out the submodules of a new clone, and prints a line for each that it
# cannot. With $HOST_GIT_DIR they come from the user's checkout, else from their URLs.

# check_out NAME PATH HOST_GIT_DIR
check_out() {
	if [ -z "$HOST_GIT_DIR" ]; then
		git submodule --quiet update --init -- "$2"
	elif [ -d "$3" ]; then
		# Git gives up on a git folder whose tree is out of sight, so it gets a stand-in.
		bare=$(mktemp -d)
		ln -s "$3"/* "$bare"
		cp --remove-destination "$3/HEAD" "$3/config" "$bare"
		git config -f "$bare/config" --unset core.worktree
		# A file: URL leaves behind the objects that no branch reaches.
		git submodule --quiet init -- "$2" &&
			git config "submodule.$1.url" "file://$bare" &&
			git -c protocol.file.allow=always submodule --quiet update -- "$2" &&
			git submodule --quiet sync -- "$2"
	else
		echo "your checkout does not have it" >&2
		return 1
	fi
}

# descend DIR HOST_GIT_DIR
descend() (
	cd "$1"
	git config -f .gitmodules --name-only --get-regexp '^submodule\..*\.path$' | while read -r key; do
		name=${key#submodule.}
		name=${name%.path}
		path=$(git config -f .gitmodules "$key")
		if ! check_out "$name" "$path" "$2/modules/$name" </dev/null >/tmp/errors 2>&1; then
			printf '%s: %s\n' "${PWD#/clone}/$path" "$(head -n 1 /tmp/errors)" | cut -c 2-
		elif [ -f "$path/.git" ] && [ ! "$path" -ef . ]; then
			descend "./$path" "$2/modules/$name"
		fi
	done
)

descend /clone "$HOST_GIT_DIR"

# configure GIT_DIR [KEY VALUE]...: gives a new clone what it takes over from the
# user's checkout. With $PUSH_GUARD, that becomes its pre-push hook.
configure() {
	dir=$1
	shift
	while [ $# != 0 ]; do
		case $1 in
		sylph-sbx.*) git config -f "$dir/config" --add -- "$1" "$2" ;;
		*) git config -f "$dir/config" -- "$1" "$2" ;;
		esac
		shift 2
	done
	if [ -n "$PUSH_GUARD" ]; then
		mkdir -p "$dir/hooks"
		if [ -f "$dir/hooks/pre-push" ]; then mv "$dir/hooks/pre-push" "$dir/hooks/pre-push.next"; fi
		printf '%s' "$PUSH_GUARD" >"$dir/hooks/pre-push"
		chmod +x "$dir/hooks/pre-push"
	fi
}

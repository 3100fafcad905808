package text

// Script returns the argument of sh -c, and the variable as NAME=VALUE, that
// together run source. So it is in no command line, which any user can read.
func Script(source string) (argument, variable string) {
	return `eval "unset SYLPH_SCRIPT; $SYLPH_SCRIPT"`, "SYLPH_SCRIPT=" + source
}

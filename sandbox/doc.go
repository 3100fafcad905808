// Package sandbox runs programs under one bubblewrap process, in new
// namespaces, with no capabilities and behind a seccomp filter.
//
// The sandbox's first process is the calling program itself, started again:
// importing this package is enough for it to become the init, before its main
// runs. The init starts programs on request, reaps them, and ends everything when
// the caller closes the sandbox or dies.
//
// A program's arguments and environment travel over the init's socket. They are
// in no command line or environment of bubblewrap or the init, so a job's
// LD_PRELOAD cannot act on those, and other users cannot read its values.
package sandbox

// Package overlay describes what a sandbox sees of the file system, and turns
// that into bubblewrap arguments.
//
// A later bubblewrap argument covers an earlier one, so a list in the wrong
// order silently shows what it meant to hide. Here each Mount names its Phase,
// and Compose finds the order, whatever the order of its input.
//
// Hide and Protect are guards. They name a path of the host, and hold wherever
// a bind shows that path: through a parent, a symlink or another destination.
// Only a bind of that very path, or of one below it, in a later phase opens a
// guard, and nothing opens one in the Sealed phase.
//
// The attacker is a job that ran earlier and left symlinks in the folders that
// it could write. Compose refuses sources and destinations that cross one.
// Hard links are not covered: a guard holds for a name, not for an inode.
package overlay

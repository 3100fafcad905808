package host

import (
	"os"
	"strings"
)

// MountTable lists the host's mounts.
type MountTable string

// Mounts reads the table. It is empty if /proc cannot be read.
func Mounts() MountTable {
	table, _ := os.ReadFile("/proc/self/mounts")
	return MountTable(table)
}

// HasBelow reports whether a file system is mounted inside dir, which has no
// symlinks. The kernel refuses such a folder as the lower one of an overlay.
func (t MountTable) HasBelow(dir string) bool {
	escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(dir)
	return strings.Contains(string(t), " "+escaped+"/")
}

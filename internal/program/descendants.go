package program

import (
	"strconv"
	"syscall"
)

// Descendants returns the processes below one of the caller's namespace, parents first.
// One whose parent ends meanwhile may be missed.
func Descendants(root int) []int {
	all := []int{root}
	for i := 0; i < len(all); i++ {
		tasks := "/proc/" + strconv.Itoa(all[i]) + "/task/"
		_, _, threads := syscall.ParseDirent(readAll(tasks, syscall.ReadDirent), -1, nil)
		for _, thread := range threads {
			pid := 0
			for _, c := range readAll(tasks+thread+"/children", syscall.Read) { // each number ends in a space
				if c == ' ' {
					all, pid = append(all, pid), 0
				} else {
					pid = pid*10 + int(c-'0')
				}
			}
		}
	}
	return all[1:]
}

// readAll gives nothing for a process that has ended meanwhile.
func readAll(path string, read func(int, []byte) (int, error)) (data []byte) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	var buffer [4096]byte
	for {
		n, _ := read(fd, buffer[:])
		if n <= 0 {
			return data
		}
		data = append(data, buffer[:n]...)
	}
}

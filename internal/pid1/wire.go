package pid1

import (
	"syscall"
	"unsafe"

	"sylph-sbx/internal/program"
)

// rights is a control message that carries descriptors.
type rights struct {
	syscall.Cmsghdr
	fds [MaxFiles]int32
}

// A request is a message from the supervisor, whom the init trusts.
type request struct {
	Header
	files     [MaxFiles]int32
	fileCount int
	text      []byte
	words     []*byte // into text
}

// receive reports false if the supervisor is gone.
func (r *request) receive() bool {
	if !r.fill(r.Bytes()) {
		return false
	}
	if r.Words == 0 {
		return true
	}
	r.text, r.words = mapped[byte](int(r.WordBytes)), mapped[*byte](int(r.Words))
	if r.text == nil || r.words == nil || !r.fill(r.text) {
		return false
	}
	for i, at := 0, 0; i < len(r.words); i++ {
		r.words[i] = &r.text[at]
		at += len(word(r.words[i])) + 1
	}
	return true
}

// fill reads until data is full, and keeps the descriptors that come beside it.
func (r *request) fill(data []byte) bool {
	for len(data) > 0 {
		var beside rights
		part := syscall.Iovec{Base: &data[0], Len: uint64(len(data))}
		message := syscall.Msghdr{Iov: &part, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&beside)), Controllen: uint64(unsafe.Sizeof(beside))}
		n, _, errno := syscall.RawSyscall(syscall.SYS_RECVMSG, WireFD, uintptr(unsafe.Pointer(&message)), syscall.MSG_CMSG_CLOEXEC)
		if errno != 0 || n == 0 {
			return false
		}
		if message.Controllen > 0 {
			r.fileCount = copy(r.files[:], beside.fds[:(beside.Len-syscall.SizeofCmsghdr)/4])
		}
		data = data[n:]
	}
	return true
}

// close leaves nothing of a program's variables in our memory.
func (r *request) close() {
	for _, fd := range r.files[:r.fileCount] {
		program.Close(uintptr(fd))
	}
	unmap(r.text)
	unmap(r.words)
}

// reply sends an outcome, and closes its files.
func reply(o outcome) {
	header := Header{Op: Reply}
	if o.errno != 0 {
		header.A = int64(o.errno)
		copy(header.Step[:], o.step)
		send(header, nil)
	} else {
		send(header, o.files[:o.count])
	}
	o.close()
}

// send leaves it to the next receive to find that the supervisor is gone.
func send(header Header, files []int32) {
	part := syscall.Iovec{Base: &header.Bytes()[0], Len: uint64(len(header.Bytes()))}
	message := syscall.Msghdr{Iov: &part, Iovlen: 1}
	beside := rights{Cmsghdr: syscall.Cmsghdr{Level: syscall.SOL_SOCKET, Type: syscall.SCM_RIGHTS}}
	if len(files) > 0 {
		beside.Len = uint64(syscall.SizeofCmsghdr + 4*copy(beside.fds[:], files))
		message.Control, message.Controllen = (*byte)(unsafe.Pointer(&beside)), beside.Len
	}
	_, _, _ = syscall.RawSyscall(syscall.SYS_SENDMSG, WireFD, uintptr(unsafe.Pointer(&message)), syscall.MSG_NOSIGNAL)
}

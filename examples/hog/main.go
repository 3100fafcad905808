// Hog fills 400 MiB of memory, slowly enough to watch. make demo builds it in
// a sandbox and then has a memory cap stop it.
package main

import (
	"bytes"
	"fmt"
	"runtime"
	"time"
)

func main() {
	const stepMiB, steps = 40, 10
	var held [][]byte
	for range steps {
		held = append(held, bytes.Repeat([]byte{1}, stepMiB<<20))
		fmt.Printf("holding %d MiB\n", stepMiB*len(held))
		time.Sleep(300 * time.Millisecond)
	}
	runtime.KeepAlive(held)
}

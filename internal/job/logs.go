package job

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"sylph-sbx/internal/plan"
	"sylph-sbx/internal/text"
	"sylph-sbx/internal/untrusted"
)

// maxLogged bounds what one job adds to a masked log.
const maxLogged = 16 << 20

// keepLogs adds to a masked log of the host, at the end, what the job has added to its copy.
func (j *Job) keepLogs(context.Context) error {
	for _, mask := range j.config.View.Guards() {
		if !mask.Private || !j.canWrite(filepath.Dir(mask.Source)) {
			continue
		}
		own, err := j.sandbox.Open(mask.Dest)
		if err != nil {
			return err
		}
		j.beforeEnd = append(j.beforeEnd, func() {
			defer own.Close()
			added, err := io.ReadAll(io.NewSectionReader(own, int64(len(mask.Data)), maxLogged))
			if err == nil && len(added) > 0 {
				err = appendTo(mask.Source, added)
			}
			if err != nil {
				j.observer.Note(plan.Warningf("%s lacks the job's entries: %v", text.Path(mask.Source), err))
			}
		})
	}
	return nil
}

func appendTo(path string, data []byte) error {
	file, err := untrusted.NoLinks(path, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Close())
}

package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"time"
)

const (
	// launchSpace is several times what the files of a new worker take.
	launchSpace    = 256 << 10
	diskCheckEvery = time.Second
)

// A diskCheck finds out whether the node can write the files of a new worker.
type diskCheck struct {
	dataDir, scratchDir string
	logger              *slog.Logger

	checkedAt time.Time
	result    string
}

// trouble returns why the node cannot take new work, or "" if it can.
func (d *diskCheck) trouble() string {
	if time.Since(d.checkedAt) < diskCheckEvery {
		return d.result
	}
	result := cmp.Or(tryWriting("data", d.dataDir), tryWriting("scratch", d.scratchDir))
	switch result {
	case d.result:
	case "":
		d.logger.Info("the node can take new work again")
	default:
		d.logger.Warn("the node takes no new work, but its running jobs carry on", "cause", result)
	}
	d.checkedAt, d.result = time.Now(), result
	return result
}

// expire makes the next call of trouble look again.
func (d *diskCheck) expire() { d.checkedAt = time.Time{} }

// tryWriting writes a file, since the figure for free space shows neither quotas nor a disk that is read-only.
func tryWriting(kind, dir string) string {
	file, err := os.CreateTemp(dir, ".ebb-disk-check-")
	if err == nil {
		defer file.Close()
		err = os.Remove(file.Name())
		if err == nil {
			_, err = file.Write(make([]byte, launchSpace))
		}
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Sprintf("the agent cannot write in its %s directory, %s: %v", kind, dir, failed.Err)
	}
	return ""
}

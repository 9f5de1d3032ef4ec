// Package driver queries NVIDIA's driver about the GPUs, through NVML.
//
// Only child processes load NVML, never the agent itself. After a driver upgrade, a process that already has the
// library loaded keeps working while every new process fails. So only a new process shows whether a job could use the
// GPUs. A child can also hang or crash without harming the agent, and can be stopped so that the kernel module can be
// unloaded.
package driver

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/ebb-scheduler/ebb/services/agent/internal/hardware"
)

const (
	// surveyLimit allows for a driver that has to wake every GPU first.
	surveyLimit = time.Minute
	// exitLimit allows for a driver that puts the GPUs to sleep when their last user exits.
	exitLimit = 20 * time.Second
	// restartPause is the least time between the starts of two readers.
	restartPause = time.Second
)

// outOfReach is the reading of a GPU while the driver cannot be used at all.
var outOfReach = hardware.Reading{Failure: "a driver that cannot be queried"}

// A Driver has at most two children at a time: one for a survey, and the reader. It is safe for concurrent use.
type Driver struct {
	libraryDir string
	logger     *slog.Logger

	surveying sync.Mutex
	surveyor  *child   // the last
	answers   []string // to the last survey

	mu       sync.Mutex
	reader   *child // lives on, since only a process that is listening is told of Xid errors
	readerAt time.Time
	broken   bool // whether the last survey failed
}

// New returns a Driver that looks for the library in a directory, unless that is empty, and then in the usual places.
func New(libraryDir string, logger *slog.Logger) *Driver {
	return &Driver{libraryDir: libraryDir, logger: logger}
}

// Survey lists the GPUs from a new process. Its error says how to fix the driver.
func (d *Driver) Survey(ctx context.Context) (hardware.Survey, error) {
	if !hasNVML {
		return hardware.Survey{}, fmt.Errorf("%w: this build of Ebb has no NVML", hardware.ErrNoDriver)
	}
	d.surveying.Lock()
	defer d.surveying.Unlock()
	reply, err := d.survey(ctx)
	if !slices.Equal(reply.Answers, d.answers) {
		d.answers = reply.Answers
		d.logger.Debug("NVML answered a survey", "answers", reply.Answers, "found", fmt.Sprintf("%+v", reply.Survey))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if ctx.Err() == nil { // otherwise the caller gave up, which says nothing of the driver
		d.broken = err != nil
	}
	return reply.Survey, err
}

func (d *Driver) survey(ctx context.Context) (reply Reply, err error) {
	if d.surveyor.alive() {
		return Reply{}, errHung // another would get stuck in the kernel too
	}
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	if d.surveyor, err = startChild(d.libraryDir); err != nil {
		return Reply{}, err
	}
	reply, err = d.surveyor.call(ctx, surveyCall, "")
	d.surveyor.kill()
	select {
	case <-d.surveyor.exited:
	case <-time.After(exitLimit):
	}
	return reply, err
}

// Probe returns the probe of a GPU, which need not be present. A reading that hangs is given up when the context ends.
func (d *Driver) Probe(ctx context.Context, uuid string) hardware.Probe {
	var last Reply
	return func() hardware.Reading {
		if last.Lasting {
			return last.Reading
		}
		reader := d.currentReader(ctx)
		if reader == nil {
			return outOfReach
		}
		reply, err := reader.call(ctx, readCall, uuid)
		if ctx.Err() != nil {
			return outOfReach
		}
		if err != nil {
			reader.kill() // NVML cannot be initialized again in the same process
			d.logger.Debug("a GPU could not be read", "uuid", uuid, "error", err)
			return outOfReach
		}
		if !slices.Equal(reply.Answers, last.Answers) {
			d.logger.Debug("NVML answered about a GPU", "uuid", uuid, "answers", reply.Answers,
				"reading", fmt.Sprintf("%+v", reply.Reading))
		}
		last = reply
		return reply.Reading
	}
}

// currentReader returns nil if there is none and none can be started.
func (d *Driver) currentReader(ctx context.Context) *child {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.reader.alive() {
		return d.reader
	}
	if d.broken || ctx.Err() != nil || time.Since(d.readerAt) < restartPause {
		return nil
	}
	var err error
	d.readerAt = time.Now()
	if d.reader, err = startChild(d.libraryDir); err != nil {
		d.logger.Debug("the GPUs could not be read", "error", err)
	}
	return d.reader
}

// Release ends the reader, which holds the kernel module open. The next reading starts another, unless the last
// survey failed.
func (d *Driver) Release() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reader.kill()
}

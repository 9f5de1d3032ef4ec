package site

import (
	"fmt"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Task is what a job's workers really do. It travels as the job's command.
type Task struct {
	RunTime  time.Duration
	ExitCode work.ExitCode
	Share    unit.GPUs // that it uses of each of its GPUs
}

// Command returns the task as a job's command.
func (t Task) Command() []string {
	return []string{t.RunTime.String(), fmt.Sprint("exit=", int(t.ExitCode)), fmt.Sprint("share=", int(t.Share))}
}

// taskOf returns the zero Task for an order that has no command any more.
func taskOf(command []string) (t Task) {
	if len(command) == 0 {
		return t
	}
	t.RunTime, _ = time.ParseDuration(command[0])
	_, _ = fmt.Sscanf(command[1]+" "+command[2], "exit=%d share=%d", &t.ExitCode, &t.Share)
	return t
}

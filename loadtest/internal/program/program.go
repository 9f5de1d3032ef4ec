// Package program describes the work that a generated job gives to a simulated node. The description is a command that
// a real node could also run.
package program

import (
	"fmt"
	"strconv"
	"time"
)

// Pool is the GPU model that simulated nodes offer, and generated jobs ask for.
const Pool = "simulated"

// WholeGPU is one GPU, in thousandths.
const WholeGPU = 1000

// A Program is a worker that takes some of each of its GPUs for a time.
type Program struct {
	// Share is in thousandths of a GPU. A node's orders name devices, but not how much of them.
	Share   int
	RunTime time.Duration
}

// Command returns the program as a job's command.
func (p Program) Command() []string {
	return []string{
		"env", "GPU_SHARE=" + strconv.Itoa(p.Share), "sleep", strconv.FormatFloat(p.RunTime.Seconds(), 'f', 3, 64),
	}
}

// Parse reads what Command wrote.
func Parse(command []string) (p Program, err error) {
	if len(command) == 4 && command[0] == "env" && command[2] == "sleep" {
		_, err = fmt.Sscanf(command[1], "GPU_SHARE=%d", &p.Share)
		if err == nil {
			p.RunTime, err = time.ParseDuration(command[3] + "s")
			if err == nil {
				return p, nil
			}
		}
	}
	return Program{}, fmt.Errorf("this node is simulated, and cannot run %.80q", command)
}

// Package slurm translates a request that was written for Slurm into Ebb's terms. It finds the budget, class and nodes
// that the request's names refer to, and the workers that its tasks need. Its errors are refusals, as defined in
// package refusal.
package slurm

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Limits on a request.
const (
	maxName         = 256  // bytes of a partition list, an account or a QOS
	maxText         = 1024 // bytes of a constraint or a comment
	maxNodes        = 4096
	maxCount        = 1<<20 - 1
	maxTasksPerNode = 1024
)

// Check refuses what is wrong with a Slurm job on any cluster.
func Check(r work.Request) error {
	return cmp.Or(checkText(r.Slurm), checkWarning(r.Slurm.Warning), checkCounts(r), checkMemory(r.SlurmSize))
}

func checkText(job *work.Slurm) error {
	for _, f := range []struct {
		name, text string
		most       int
	}{
		{"partition", job.Partition, maxName},
		{"account", job.Account, maxName},
		{"qos", job.QOS, maxName},
		{"features", job.Features, maxText},
		{"comment", job.Comment, maxText},
	} {
		if len(f.text) > f.most || strings.ContainsFunc(f.text, unicode.IsControl) {
			return refusal.Invalid.Errorf("%s is %.40q, expected at most %d bytes and no control characters",
				f.name, f.text, f.most)
		}
	}
	if err := job.ErrorOutput.CheckPath(); err != nil {
		return refusal.Invalid.Errorf("error_output is %.40q, %v", job.ErrorOutput, err)
	}
	if err := job.Input.CheckPath(); err != nil {
		return refusal.Invalid.Errorf("input is %.40q, %v", job.Input, err)
	}
	return nil
}

func checkWarning(w work.Warning) error {
	switch {
	case w == work.Warning{}:
	case !slices.Contains(work.WarningSignals(), w.Signal):
		return refusal.Invalid.Errorf("the warning's signal is %.40q, expected one of %v", w.Signal, work.WarningSignals())
	case w.Before < 0 || w.Before > unit.MaxDuration:
		return refusal.Invalid.Errorf("the warning's time is %s, expected 0s to %s",
			w.Before, unit.FormatDuration(unit.MaxDuration))
	}
	return nil
}

func checkCounts(r work.Request) error {
	job, size := r.Slurm, r.SlurmSize
	for _, f := range []struct {
		name    string
		n, most int
	}{
		{"tasks", job.Tasks, maxCount},
		{"tasks_per_node", job.TasksPerNode, maxTasksPerNode},
		{"tasks_per_gpu", size.TasksPerGPU, maxTasksPerNode},
		{"cpus_per_task", job.CPUsPerTask, maxCount},
		{"cpus_per_gpu", size.CPUsPerGPU, maxCount},
		{"min_cpus_per_node", size.MinCPUsPerNode, maxCount},
		{"gpus", size.GPUs, maxCount},
		{"gpus_per_node", size.GPUsPerNode, maxCount},
		{"gpus_per_task", job.GPUsPerTask, maxCount},
		{"min_nodes", size.MinNodes, maxNodes},
		{"max_nodes", size.MaxNodes, maxNodes},
	} {
		if f.n < 0 || f.n > f.most {
			return refusal.Invalid.Errorf("%s is %d, expected at most %d", f.name, f.n, f.most)
		}
	}
	switch {
	case size.MaxNodes > 0 && size.MinNodes > size.MaxNodes:
		return refusal.Invalid.Errorf("min_nodes is %d, expected at most max_nodes, which is %d",
			size.MinNodes, size.MaxNodes)
	case job.CPUsPerTask > 0 && size.CPUsPerGPU > 0:
		return refusal.Invalid.Errorf("--cpus-per-task and --cpus-per-gpu exclude each other; give one of them")
	case job.GPUsPerTask > 0 && size.TasksPerGPU > 0:
		return refusal.Invalid.Errorf("--gpus-per-task and --ntasks-per-gpu exclude each other; give one of them")
	}
	return nil
}

func checkMemory(size work.SlurmSize) error {
	given := size.AllMemory
	for _, memory := range []unit.Bytes{size.MemoryPerNode, size.MemoryPerCPU, size.MemoryPerGPU} {
		switch {
		case memory < 0 || memory > unit.MaxBytes:
			return refusal.Invalid.Errorf("the memory is %d bytes, expected 0 to %s", memory, unit.MaxBytes)
		case memory > 0 && given:
			return refusal.Invalid.Errorf("--mem, --mem-per-cpu and --mem-per-gpu exclude each other; give one of them")
		}
		given = given || memory > 0
	}
	return nil
}

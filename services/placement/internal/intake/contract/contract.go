// Package contract turns a user's request into the job's contract, which is the terms that the job will run under. If
// the request cannot be accepted, it says exactly why.
package contract

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// Limits on a request.
const (
	maxWorkers      = 4096
	maxLabel        = 256 // bytes of a name or a request id
	maxCommandBytes = 64 << 10
	maxPathBytes    = 4096
	maxPriority     = 1000
	maxRetries      = 100
)

// Draw returns the contract for a request, and the pool where the job will count as demand while
// it waits. Its error is a refusal.
func Draw(s *cluster.State, r work.Request) (work.Spec, *cluster.Pool, error) {
	drawOne := draw
	if r.Slurm != nil {
		drawOne = drawSlurm
	}
	spec, home, err := drawOne(s, r)
	if err != nil {
		return work.Spec{}, nil, err
	}
	if r.Workspace {
		if err := makeWorkspace(s, r, &spec); err != nil {
			return work.Spec{}, nil, err
		}
	}
	indexes, _ := r.Array.Indexes.List() // none for a lone job
	return spec, home, CheckQueue(s.Budgets.ByID(spec.Budget), nil, spec.User, max(1, len(indexes)))
}

func draw(s *cluster.State, r work.Request) (work.Spec, *cluster.Pool, error) {
	if err := cmp.Or(checkText(r), checkPriority(r.Priority), settleRetry(&r.Retry)); err != nil {
		return work.Spec{}, nil, err
	}
	if err := cmp.Or(settleNodes(s, &r), settleBegin(s.Now(), &r), settleReservation(s, &r)); err != nil {
		return work.Spec{}, nil, err
	}
	payer, err := findPayer(s, r)
	if err != nil {
		return work.Spec{}, nil, err
	}
	if r.TimeLimit, err = timeLimit(payer, r.TimeLimit); err != nil {
		return work.Spec{}, nil, err
	}
	spec := work.Spec{
		Shape:       work.Shape{Budget: payer.ID, Constraints: r.Constraints, Smaller: r.Smaller},
		Name:        r.Name,
		User:        r.User,
		Priority:    r.Priority,
		TimeLimit:   r.TimeLimit,
		Estimate:    r.Estimate,
		Signal:      cmp.Or(r.Signal, work.Signals()[0]),
		Requeue:     !r.NoRequeue,
		Retry:       r.Retry,
		BeginAt:     r.BeginAt,
		Singleton:   r.Singleton,
		Command:     r.Command,
		WorkingDir:  r.WorkingDir,
		Output:      r.Output,
		Environment: r.Environment,
		Trace:       r.Trace,
		Slurm:       r.Slurm,
		Workload:    r.Workload,
	}
	if spec.Class, spec.Protection, err = protect(s.Config, r); err != nil {
		return work.Spec{}, nil, err
	}
	spec.Notice = min(or(r.Notice, s.Config.Jobs.Notice), s.Config.Jobs.NoticeCap(spec.Class))
	if err := contain(s, r.Image, &spec); err != nil {
		return work.Spec{}, nil, err
	}
	home, err := sizeAnywhere(s, r, &spec)
	if err != nil {
		return work.Spec{}, nil, err
	}
	if err := interact(s.Config.Debug, r, &spec); err != nil {
		return work.Spec{}, nil, err
	}
	if err := cmp.Or(
		checkLimits(payer, &spec), CheckStake(s, payer, &spec), checkGuarantee(s, spec.Shape),
		checkReservation(s, r, spec.Shape),
	); err != nil {
		return work.Spec{}, nil, err
	}
	return spec, home, nil
}

func or[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}

func checkPriority(priority int) error {
	if priority < -maxPriority || priority > maxPriority {
		return refusal.Invalid.Errorf("priority is %d, expected %d to %d", priority, -maxPriority, maxPriority)
	}
	return nil
}

func settleRetry(r *work.Retry) error {
	const defaultBackoff = 10 * time.Second
	switch {
	case r.Times > maxRetries:
		return refusal.Invalid.Errorf("retries is %d, expected at most %d", r.Times, maxRetries)
	case r.Times > 0:
		r.Backoff = cmp.Or(r.Backoff, defaultBackoff)
	case r.Backoff > 0:
		return refusal.Invalid.Errorf("retry_backoff is for jobs with retries, but retries is 0")
	}
	return nil
}

func checkText(r work.Request) error {
	command := strings.Join(r.Command, " ")
	switch {
	case r.Workload == nil && (len(r.Command) == 0 || r.Command[0] == ""):
		return refusal.Invalid.Errorf("command is empty, expected a program and its arguments")
	case len(command) > maxCommandBytes:
		return refusal.Invalid.Errorf("command has %d bytes, expected at most %d; put it in a script",
			len(command), maxCommandBytes)
	case strings.ContainsRune(command, 0):
		return refusal.Invalid.Errorf("command has a NUL byte, which no program can be given")
	case len(r.Name) > maxLabel || strings.ContainsFunc(r.Name, unicode.IsControl):
		return refusal.Invalid.Errorf("name is %.40q, expected at most %d bytes and no control characters",
			r.Name, maxLabel)
	case r.Singleton && r.Name == "":
		return refusal.Invalid.Errorf("name is empty, but a singleton waits for the jobs that share its name; give one")
	case r.Notify != nil && len(r.Notify.Address) > maxLabel:
		return refusal.Invalid.Errorf("the address for email has %d bytes, expected at most %d",
			len(r.Notify.Address), maxLabel)
	case len(r.ID) > maxLabel:
		return refusal.Invalid.Errorf("request_id has %d bytes, expected at most %d", len(r.ID), maxLabel)
	case r.WorkingDir != "" &&
		(!path.IsAbs(r.WorkingDir) || len(r.WorkingDir) > maxPathBytes || strings.ContainsRune(r.WorkingDir, 0)):
		return refusal.Invalid.Errorf("working_dir is %.40q, expected an absolute path of at most %d bytes",
			r.WorkingDir, maxPathBytes)
	case r.Signal != "" && !slices.Contains(work.Signals(), r.Signal):
		return refusal.Invalid.Errorf("signal is %.40q, expected one of %s", r.Signal, list(work.Signals()))
	}
	if r.Workload != nil {
		return checkWorkload(r)
	}
	check := r.Output.Check
	if r.Slurm != nil {
		check = r.Output.CheckPath
	}
	if err := check(); err != nil {
		return refusal.Invalid.Errorf("output is %.40q, %v", r.Output, err)
	}
	return nil
}

// protect settles the job's class and how long it is protected.
func protect(c config.Config, r work.Request) (work.Class, time.Duration, error) {
	class := cmp.Or(r.Class, work.Budgeted)
	switch {
	case !class.Valid():
		return 0, 0, refusal.Invalid.Errorf("class is %d, expected hp, budgeted, spot or unallocated", class)
	case or(r.Guarantee, 0) != 0 && class != work.Spot:
		return 0, 0, refusal.Invalid.Errorf("guarantee is for spot jobs, but class is %s", class)
	case or(r.MinRuntime, 0) != 0 && class != work.Budgeted:
		return 0, 0, refusal.Invalid.Errorf("min_runtime is for budgeted jobs, but class is %s", class)
	case class == work.Spot:
		guarantee := or(r.Guarantee, c.Spot.Guarantees[0])
		if !slices.Contains(c.Spot.Guarantees, guarantee) {
			return 0, 0, refusal.Invalid.Errorf("guarantee is %s, expected one of %s",
				unit.FormatDuration(guarantee), c.Spot.Offer())
		}
		return class, guarantee, nil
	case class != work.Budgeted:
		return class, 0, nil
	}
	most := c.Jobs.MaxProtection
	if r.TimeLimit > 0 {
		most = min(most, r.TimeLimit)
	}
	if minRuntime := min(or(r.MinRuntime, most), most); minRuntime > 0 {
		return work.Budgeted, minRuntime, nil
	}
	return work.Unallocated, 0, nil
}

// list joins names for a message, of which it shows the first few.
func list[T ~string](names []T) string {
	const shown = 20
	var text []string
	for _, name := range names[:min(shown, len(names))] {
		text = append(text, string(name))
	}
	if len(names) > shown {
		text = append(text, "…")
	}
	return strings.Join(text, ", ")
}

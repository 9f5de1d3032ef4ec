package faults

import (
	"fmt"
	"slices"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/site"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/standin"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/chaos/virtual"
)

// A trap waits for a server's process to come to a step.
type trap struct {
	host *virtual.Host
	step standin.Step
	// strike reports whether the step fails.
	strike func() bool
}

type traps struct{ armed []*trap }

func (t *traps) spring(p *virtual.Process, step standin.Step) (fail bool) {
	i := slices.IndexFunc(t.armed, func(trap *trap) bool { return trap.host.Process == p && trap.step == step })
	if i < 0 {
		return false
	}
	sprung := t.armed[i]
	t.armed = slices.Delete(t.armed, i, i+1)
	return sprung.strike()
}

// arm sets a trap. Strike returns what undoes it, which is called when the fault ends.
func (i incident) arm(
	s *site.Server, step standin.Step, verb string, fail bool, strike func() func(),
) (string, func()) {
	undo := func() {}
	armed := &trap{host: s.Host, step: step, strike: func() bool {
		i.Judge.Note(0, "%s %s now", s.Name, verb)
		undo = strike()
		return fail
	}}
	i.traps.armed = append(i.traps.armed, armed)
	return fmt.Sprintf("%s %s next time %s", s.Name, verb, step), func() {
		i.traps.armed = slices.DeleteFunc(i.traps.armed, func(t *trap) bool { return t == armed })
		undo()
	}
}

func (i incident) step() standin.Step {
	return virtual.Pick(i.dice, standin.BeforeAppend, standin.AfterAppend, standin.BeforeReply)
}

func crashAtStep(i incident) (string, func()) {
	s := i.server()
	return i.arm(s, i.step(), "crashes", true, s.Crash)
}

func pauseAtStep(i incident) (string, func()) {
	s := i.server()
	return i.arm(s, i.step(), "is paused", false, func() func() { return s.Process.Pause() })
}

func loseAcknowledgement(i incident) (string, func()) {
	return i.arm(i.server(), standin.AfterAppend, "is told of a failure", true, func() func() { return func() {} })
}

package supervisor

import (
	"bytes"
	"os"

	"github.com/ebb-scheduler/ebb/services/agent/internal/process"
	"github.com/ebb-scheduler/ebb/services/agent/internal/sandbox"
	"github.com/ebb-scheduler/ebb/services/agent/internal/workerdir"
)

// SandboxVariable tells a supervisor that has no order yet which sandbox.Method its worker is likely to have.
const SandboxVariable = "EBB_SANDBOX"

// A spareEntrant is a child that was started before the order came, and is to become the command.
type spareEntrant struct {
	waiting *process.Waiting // nil if it could not be started
	method  sandbox.Method
	mounts  []byte // the machine's, when the child got its own copy of them
}

func startSpareEntrant() spareEntrant {
	s := spareEntrant{method: sandbox.Method(os.Getenv(SandboxVariable))}
	s.mounts = s.machineMounts()
	s.waiting, _ = startEntrant(s.method, nil) // spawn tries again, and reports
	return s
}

func (s spareEntrant) machineMounts() []byte {
	if !s.method.UsesMounts() {
		return nil
	}
	mounts, _ := os.ReadFile("/proc/self/mountinfo") // without /proc, no change is noticed
	return mounts
}

// takeFor returns the child if it suits an order. Otherwise it dismisses the child, and returns nil.
func (s spareEntrant) takeFor(order workerdir.Order) *process.Waiting {
	suits := order.Container == nil && !order.Terminal.Exists() && order.Sandbox.Method == s.method
	if suits && bytes.Equal(s.mounts, s.machineMounts()) {
		return s.waiting
	}
	s.dismiss()
	return nil
}

func (s spareEntrant) dismiss() { s.waiting.Dismiss() }

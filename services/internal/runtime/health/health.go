// Package health tells an orchestrator whether a process is alive, and whether it is ready.
package health

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// stuckAfter is far longer than any one step of a service may take.
const stuckAfter = 3 * time.Minute

// A State is what a part of a process is doing.
type State string

// The states. A part is ready in the first three.
const (
	Leader  State = "leader"
	Standby State = "standby"
	Serving State = "serving"

	Starting State = "starting"
	Cut      State = "cut off" // from NATS, ClickHouse or the gateway
	Stopping State = "stopping"
)

// States lists them.
var States = []State{Leader, Standby, Serving, Starting, Cut, Stopping}

// Ready reports whether a part in this state does its work, or could at once.
func (s State) Ready() bool { return s == Leader || s == Standby || s == Serving }

// A Part is one service, or one connection, of a process. The nil Part is watched by nobody.
type Part struct {
	Name      string
	state     atomic.Pointer[State]
	busySince atomic.Pointer[time.Time]
	reached   atomic.Uint64 // 1 more than its position; 0 unless it follows the log
}

// Set says what the part is doing now.
func (p *Part) Set(s State) {
	if p != nil {
		p.state.Store(&s)
	}
}

// State returns what it is doing.
func (p *Part) State() State { return *p.state.Load() }

// Reach says how far the part has followed the log.
func (p *Part) Reach(position uint64) {
	if p != nil {
		p.reached.Store(position + 1)
	}
}

// Unfollow says that it follows the log no more.
func (p *Part) Unfollow() {
	if p != nil {
		p.reached.Store(0)
	}
}

// Position returns how far it has followed the log, if it does.
func (p *Part) Position() (position uint64, follows bool) {
	reached := p.reached.Load()
	return max(reached, 1) - 1, reached > 0
}

// Begin says that a step has begun, which must End for the process to stay alive.
func (p *Part) Begin() {
	if p != nil {
		p.busySince.Store(new(time.Now()))
	}
}

// End says that the step has ended.
func (p *Part) End() {
	if p != nil {
		p.busySince.Store(nil)
	}
}

// A Board holds the parts of a process. The zero Board is ready to use.
type Board struct {
	mu    sync.Mutex
	parts []*Part
}

// Add returns a new part, which is starting.
func (b *Board) Add(name string) *Part {
	p := &Part{Name: name}
	p.Set(Starting)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.parts = append(b.parts, p)
	return p
}

// Remove drops a part whose work is done.
func (b *Board) Remove(p *Part) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.parts = slices.DeleteFunc(b.parts, func(other *Part) bool { return other == p })
}

// Parts returns them in the order of adding.
func (b *Board) Parts() []*Part {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.parts)
}

// ServeLiveness answers 200 unless a part is stuck, which only a restart can mend.
func (b *Board) ServeLiveness(w http.ResponseWriter, _ *http.Request) {
	for _, p := range b.Parts() {
		if since := p.busySince.Load(); since != nil && time.Since(*since) > stuckAfter {
			http.Error(w, fmt.Sprintf("%s has been in one step for %s", p.Name, time.Since(*since).Round(time.Second)),
				http.StatusServiceUnavailable)
			return
		}
	}
	fmt.Fprintln(w, "alive")
}

// ServeReadiness answers 200 if every part is ready, with a line for each.
func (b *Board) ServeReadiness(w http.ResponseWriter, _ *http.Request) {
	var lines strings.Builder
	code := http.StatusOK
	for _, p := range b.Parts() {
		state := p.State()
		fmt.Fprintf(&lines, "%s: %s\n", p.Name, state)
		if !state.Ready() {
			code = http.StatusServiceUnavailable
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	fmt.Fprint(w, lines.String())
}

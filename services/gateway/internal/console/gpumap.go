package console

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// A use is what the map says of a GPU. Those before idle are work.
type use int

const (
	hp use = iota
	budgeted
	spot
	unallocated
	taken
	idle
	outOfService
	faulty
)

// Each use has a letter and a pattern besides its colour.
var looks = [...]struct{ class, label, letter string }{
	hp:           {"hp", "hp", "H"},
	budgeted:     {"budgeted", "budgeted", "B"},
	spot:         {"spot", "spot", "S"},
	unallocated:  {"unallocated", "unallocated", "U"},
	taken:        {"taken", "others' work", "•"},
	idle:         {"idle", "idle", ""},
	outOfService: {"off", "out of service", "–"},
	faulty:       {"faulty", "faulty", "×"},
}

func (u use) Class() string  { return looks[u].class }
func (u use) Label() string  { return looks[u].label }
func (u use) Letter() string { return looks[u].letter }

func useOf(state ebbv1.GpuState, inService bool) use {
	switch {
	case state >= ebbv1.GpuState_GPU_STATE_HP && state <= ebbv1.GpuState_GPU_STATE_TAKEN:
		return hp + use(state-ebbv1.GpuState_GPU_STATE_HP)
	case state == ebbv1.GpuState_GPU_STATE_FAULTY:
		return faulty
	case state == ebbv1.GpuState_GPU_STATE_IDLE && inService:
		return idle
	}
	return outOfService
}

// A tally counts GPUs by their use.
type tally struct{ of [len(looks)]int }

func (t *tally) add(uses []use) {
	for _, u := range uses {
		t.of[u]++
	}
}

func (t tally) upTo(end use) (n int) {
	for _, some := range t.of[:end] {
		n += some
	}
	return n
}

func (t tally) GPUs() int   { return t.upTo(faulty + 1) }
func (t tally) AtWork() int { return t.upTo(idle) }
func (t tally) Idle() int   { return t.of[idle] }

// Lent is zero if some work is hidden, since that may be spot work too.
func (t tally) Lent() int {
	if t.of[taken] > 0 {
		return 0
	}
	return t.of[spot]
}

func (t tally) Load() float64 { return float64(t.AtWork()) / float64(max(1, t.GPUs())) }

// A part is a stretch of a bar of all the GPUs.
type part struct {
	use
	From, GPUs int
}

func (t tally) Parts() (parts []part) {
	for u, n := range t.of {
		if n > 0 {
			parts = append(parts, part{use(u), t.upTo(use(u)), n})
		}
	}
	return parts
}

// A tile is a node on the map.
type tile struct {
	*ebbv1.Node
	Uses []use
	own  tally
	// Flag is empty unless the node needs attention, or has a drain.
	Flag string
}

func tileOf(n *ebbv1.Node) tile {
	t, ready, drain := tile{Node: n}, n.GetState() == ebbv1.NodeState_NODE_STATE_READY, n.GetDrain()
	for _, state := range n.GetGpuStates() {
		t.Uses = append(t.Uses,
			useOf(state, ready && (drain == nil || drain.GetState() == ebbv1.DrainState_DRAIN_STATE_PLANNED)))
	}
	t.own.add(t.Uses)
	switch {
	case !ready:
		t.Flag = show.Word(n.GetState())
	case drain.GetState() == ebbv1.DrainState_DRAIN_STATE_PLANNED:
		t.Flag = "to drain"
	case drain != nil:
		t.Flag = show.Word(drain.GetState())
	case slices.Contains(t.Uses, faulty):
		t.Flag = "fault"
	}
	return t
}

func (t tile) matches(text, only string) bool {
	found := func(name string) bool { return strings.Contains(strings.ToLower(name), text) }
	return (found(t.GetName()) || found(t.GetRack()) || found(t.GetGpuModel())) &&
		(only == "" || (only == troubled && t.Flag != "") ||
			slices.ContainsFunc(t.Uses, func(u use) bool { return u.Class() == only }))
}

// byUse puts first the nodes that need attention, and then those with most of the best protected work.
func byUse(a, b tile) int {
	return cmp.Or(strings.Compare(b.Flag, a.Flag), slices.Compare(b.own.of[:], a.own.of[:]))
}

// Hint says in words what the tile shows.
func (t tile) Hint() string {
	var words []string
	for _, p := range t.own.Parts() {
		words = append(words, fmt.Sprint(p.GPUs, " ", p.Label()))
	}
	if t.Flag != "" {
		words = append(words, t.Flag)
	}
	return strings.TrimSuffix(t.GetName()+": "+strings.Join(words, ", "), ": ")
}

// longestRun is the most GPUs that the style sheet can draw as one element.
const longestRun = 8

// Columns draws each node as a stack of its GPUs. A template is slow for thousands.
func (p *poolMap) Columns() template.HTML {
	var html strings.Builder
	for i, t := range p.Tiles {
		fmt.Fprintf(&html, `<a id="node-%s" href="%snodes/%[1]s" title="%[3]s"`,
			template.HTMLEscapeString(url.PathEscape(t.GetName())), root, template.HTMLEscapeString(t.Hint()))
		if i > 0 {
			html.WriteString(` tabindex="-1"`)
		}
		if t.Flag != "" {
			html.WriteString(` class="flagged"`)
		}
		html.WriteString(">")
		for _, run := range t.own.Parts() {
			for left := run.GPUs; left > 0; left -= longestRun {
				fmt.Fprintf(&html, `<i class="%s n%d"></i>`, run.Class(), min(left, longestRun))
			}
		}
		html.WriteString("</a>")
	}
	return template.HTML(html.String())
}

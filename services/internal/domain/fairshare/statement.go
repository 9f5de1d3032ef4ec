package fairshare

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/meter"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// A Line is what a budget with all under it, or one of its users, has had of a pool in the window.
type Line struct {
	Budget *cluster.Budget
	User   string // empty for the budget
	// Fraction is its part of the whole pool, by the shares in force now.
	Fraction float64
	// Owed is that part of each hour, capped by its demand in that hour. Users have none of their own.
	Owed                             unit.GPUTime
	Delivered, Promised, Unallocated unit.GPUTime
	// Standing is above 1 if it is under its share among its siblings, and infinite with no usage.
	Standing float64
}

// maxPeriods bounds how finely a long window is cut, and minPeriods a short one.
const (
	minPeriods = 24
	maxPeriods = 256
)

// Statement returns a line for each budget, followed by those of its users and then its children's.
func Statement(s *cluster.State, pool *cluster.Pool, now time.Time) []Line {
	window := s.Config.FairShare.Window
	st := statement{
		Tree:       Of(s, pool, now),
		now:        now,
		from:       now.Add(-window),
		periods:    min(maxPeriods, max(minPeriods, int(window/time.Hour))),
		accountsOf: map[*cluster.Budget][]*cluster.Account{},
	}
	st.offered = st.addPeriods(nil, &pool.Offered)
	for _, a := range pool.Accounts() {
		st.accountsOf[a.Budget] = append(st.accountsOf[a.Budget], a)
	}
	for _, b := range s.Budgets.Organizations() {
		st.add(b)
	}
	return st.lines
}

type statement struct {
	*Tree
	from, now  time.Time
	periods    int
	offered    []unit.GPUTime
	accountsOf map[*cluster.Budget][]*cluster.Account
	lines      []Line
}

// add writes the lines of a subtree, and returns its own line and its demand in each period.
func (st *statement) add(b *cluster.Budget) (Line, []unit.GPUTime) {
	total, index := st.line(b, "", st.budget(b)), len(st.lines)
	st.lines = append(st.lines, total)
	wanted := make([]unit.GPUTime, st.periods)
	accounts := st.accountsOf[b]
	slices.SortStableFunc(accounts, func(x, y *cluster.Account) int { return cmp.Compare(x.User, y.User) })
	for _, a := range accounts {
		user := st.line(b, a.User, st.PlaceFor(b, a.User).leaf)
		user.Delivered, user.Promised, user.Unallocated = a.Held.Between(st.from, st.now), a.Promised(st.now),
			a.Unallocated.Between(st.from, st.now)
		total.include(user)
		if !a.Former && a.User != "" && (st.accounts[a] != nil || user.Unallocated > 0) {
			st.lines = append(st.lines, user)
		}
		wanted = st.addPeriods(wanted, &a.Wanted)
	}
	for _, child := range b.Children {
		line, demand := st.add(child)
		total.include(line)
		for i := range wanted {
			wanted[i] += demand[i]
		}
	}
	for i, offered := range st.offered {
		if b.GPULimit < st.pool.Capacity {
			wanted[i] = min(wanted[i], b.GPULimit.For(st.period()))
		}
		total.Owed += min(wanted[i], unit.GPUTime(float64(offered)*total.Fraction))
	}
	st.lines[index] = total
	return total, wanted
}

func (st *statement) line(b *cluster.Budget, user string, at *branch) Line {
	return Line{Budget: b, User: user, Fraction: Place{at}.Fraction(), Standing: at.standing()}
}

// Fraction returns the place's part of the whole pool, by the shares in force.
func (p Place) Fraction() float64 {
	fraction := 1.0
	for at := p.leaf; at.parent != nil; at = at.parent {
		fraction *= float64(at.share) / float64(max(1, at.share, at.parent.shares))
	}
	return fraction
}

func (l *Line) include(part Line) {
	l.Delivered, l.Promised, l.Unallocated = l.Delivered+part.Delivered, l.Promised+part.Promised,
		l.Unallocated+part.Unallocated
}

func (st *statement) period() time.Duration { return st.now.Sub(st.from) / time.Duration(st.periods) }

func (st *statement) addPeriods(sums []unit.GPUTime, m *meter.Meter) []unit.GPUTime {
	if sums == nil {
		sums = make([]unit.GPUTime, st.periods)
	}
	for i := range sums {
		start := st.from.Add(time.Duration(i) * st.period())
		sums[i] += m.Between(start, start.Add(st.period()))
	}
	return sums
}

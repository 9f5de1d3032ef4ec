// Package cpuset chooses the CPUs that a worker gets for its exclusive use. It does no I/O.
package cpuset

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// mostCPUs is above what any kernel can be built for.
const mostCPUs = 1 << 16

// A Set holds the kernel's numbers of some CPUs, in order. A CPU is one hardware thread of a core.
type Set []int

// Parse reads a list in the kernel's form, such as 0-3,8.
func Parse(text string) (Set, error) {
	var set Set
	for item := range strings.FieldsFuncSeq(strings.TrimSpace(text), func(r rune) bool { return r == ',' }) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || last < first || last >= mostCPUs {
			return nil, fmt.Errorf("the list of CPUs is %.40q, expected one such as 0-3,8", text)
		}
		for cpu := first; cpu <= last; cpu++ {
			set = append(set, cpu)
		}
	}
	return set.With(nil), nil
}

// String returns the list in the kernel's form.
func (s Set) String() string {
	var items []string
	for len(s) > 0 {
		length := 1
		for length < len(s) && s[length] == s[0]+length {
			length++
		}
		item := strconv.Itoa(s[0])
		if length > 1 {
			item += "-" + strconv.Itoa(s[length-1])
		}
		items, s = append(items, item), s[length:]
	}
	return strings.Join(items, ",")
}

// Has reports whether a CPU is in the set.
func (s Set) Has(cpu int) bool {
	_, found := slices.BinarySearch(s, cpu)
	return found
}

// With returns the CPUs that are in either set.
func (s Set) With(other Set) Set {
	both := slices.Concat(s, other)
	slices.Sort(both)
	return slices.Compact(both)
}

// Without returns the CPUs that are not in the other set.
func (s Set) Without(other Set) Set { return slices.DeleteFunc(slices.Clone(s), other.Has) }

// Within returns the CPUs that are in both sets.
func (s Set) Within(other Set) Set { return s.Without(s.Without(other)) }

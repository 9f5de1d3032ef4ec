package graph

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"unsafe"
)

// A region is values of one type side by side: what a pointer or a slice refers to.
type region struct {
	*layout
	base  unsafe.Pointer
	count uintptr
}

func (r region) start() uintptr { return uintptr(r.base) }

func (r region) end() uintptr { return r.start() + r.count*r.size }

func (r region) at(i uintptr) unsafe.Pointer { return unsafe.Add(r.base, i*r.size) }

func (r region) holds(inner region) bool {
	return within(r.Type, r.count, inner.start()-r.start(), inner.Type, inner.count)
}

// target returns what the pointer or slice at an address refers to. Its count is 0 if that is nothing.
func (c *cell) target(p unsafe.Pointer) region {
	r := region{layout: c.elem, base: load[unsafe.Pointer](p)}
	if c.kind == sliceCell {
		r.count = uintptr(load[sliceHeader](p).length)
	} else if r.base != nil {
		r.count = 1
	}
	return r
}

// entries shows a copy of each key and value of the map at an address.
func (c *cell) entries(p unsafe.Pointer, visit func(key, value unsafe.Pointer)) {
	key, value := reflect.New(c.key.Type), reflect.New(c.elem.Type)
	for i := reflect.NewAt(c.typ, p).Elem().MapRange(); i.Next(); {
		key.Elem().SetIterKey(i)
		value.Elem().SetIterValue(i)
		visit(key.UnsafePointer(), value.UnsafePointer())
	}
}

type surveyor struct {
	found []region
	seen  map[region]struct{}
}

// survey returns all the memory that a root can reach, by address, with no two regions overlapping.
func survey(root region) ([]region, error) {
	s := &surveyor{seen: map[region]struct{}{}}
	s.add(root)
	for next := 0; next < len(s.found); next++ {
		r := s.found[next]
		if len(r.cells) == 0 {
			return nil, fmt.Errorf("something refers to a %s, of which nothing is stored", r.Type)
		}
		for i := uintptr(0); i < r.count && len(r.links) > 0; i++ {
			s.scan(r.layout, r.at(i))
		}
	}
	return merge(s.found)
}

func (s *surveyor) add(r region) {
	if r.count > 0 && s.first(r) {
		s.found = append(s.found, r)
	}
}

func (s *surveyor) first(r region) bool {
	before := len(s.seen)
	s.seen[r] = struct{}{}
	return len(s.seen) > before
}

func (s *surveyor) scan(l *layout, value unsafe.Pointer) {
	for i := range l.links {
		c := &l.links[i]
		p := unsafe.Add(value, c.offset)
		if c.kind != mapCell {
			s.add(c.target(p))
		} else if m := load[unsafe.Pointer](p); m != nil && len(c.key.links)+len(c.elem.links) > 0 &&
			s.first(region{base: m}) {
			c.entries(p, func(key, value unsafe.Pointer) {
				s.scan(c.key, key)
				s.scan(c.elem, value)
			})
		}
	}
}

// merge joins slices of one array, and drops the regions that are part of others.
func merge(regions []region) ([]region, error) {
	slices.SortFunc(regions, func(a, b region) int {
		if a.base != b.base {
			return cmp.Compare(a.start(), b.start())
		}
		return cmp.Compare(b.end(), a.end())
	})
	merged := regions[:1]
	for _, r := range regions[1:] {
		switch last := &merged[len(merged)-1]; {
		case r.start() >= last.end():
			merged = append(merged, r)
		case r.layout == last.layout:
			last.count = (max(r.end(), last.end()) - last.start()) / r.size
		case last.holds(r):
		case r.base == last.base && r.holds(*last): // a struct, and its only field
			*last = r
		default:
			return nil, fmt.Errorf("something refers to a %s in a part of a %s that is not stored as one",
				r.Type, last.Type)
		}
	}
	return merged, nil
}

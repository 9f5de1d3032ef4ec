package graph

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"sort"
	"time"
	"unsafe"
)

// A reference to a region, and to a string, zone or map, begins with one of these. Any higher
// number is that of a region or of something written earlier, plus firstNumber.
const (
	absent = iota
	fresh  // an empty slice; anything else follows in full
	firstNumber
)

const bufferSize = 64 << 10

type encoder struct {
	out     io.Writer
	buffer  []byte
	err     error
	regions []region
	strings map[string]int
	zones   map[*time.Location]int
	maps    map[unsafe.Pointer]int
}

// Encode writes what a pointer refers to, which must not change meanwhile: a table of regions,
// and then the cells of each.
func Encode(out io.Writer, root any) error {
	s, err := schemaOf(reflect.ValueOf(root))
	if err != nil {
		return err
	}
	top := region{layout: s.layouts[0], base: reflect.ValueOf(root).UnsafePointer(), count: 1}
	e := &encoder{out: out, strings: map[string]int{}, zones: map[*time.Location]int{}, maps: map[unsafe.Pointer]int{}}
	if e.regions, err = survey(top); err != nil {
		return err
	}
	if outer := e.regions[e.find(top)]; outer != top {
		return fmt.Errorf("the root is part of a %s", outer.Type)
	}
	e.number(len(e.regions))
	e.number(e.find(top))
	for _, r := range e.regions {
		e.number(r.number)
		e.number(int(r.count))
	}
	for _, r := range e.regions {
		for i := uintptr(0); i < r.count && e.err == nil; i++ {
			e.value(r.layout, r.at(i))
		}
	}
	e.flush()
	return e.err
}

func (e *encoder) find(r region) int {
	return sort.Search(len(e.regions), func(i int) bool { return e.regions[i].start() > r.start() }) - 1
}

func (e *encoder) flush() {
	if e.err == nil {
		_, e.err = e.out.Write(e.buffer)
	}
	e.buffer = e.buffer[:0]
}

func (e *encoder) number(n int) { e.buffer = binary.AppendUvarint(e.buffer, uint64(n)) }

func (e *encoder) text(s string) {
	e.number(len(s))
	e.buffer = append(e.buffer, s...)
}

func (e *encoder) value(l *layout, value unsafe.Pointer) {
	for i := range l.cells {
		c := &l.cells[i]
		switch p := unsafe.Add(value, c.offset); c.kind {
		case rawCell:
			e.buffer = append(e.buffer, unsafe.Slice((*byte)(p), c.size)...)
		case integerCell:
			if c.size == 4 {
				e.buffer = binary.AppendVarint(e.buffer, int64(load[int32](p)))
			} else {
				e.buffer = binary.AppendVarint(e.buffer, load[int64](p))
			}
		case stringCell:
			if s := load[string](p); introduce(e, e.strings, s) {
				e.text(s)
			}
		case zoneCell:
			e.zone(c, load[*time.Location](p))
		case functionCell:
			e.function(c, p)
		case pointerCell, sliceCell:
			e.reference(c, c.target(p))
		case mapCell:
			e.table(c, p)
		}
	}
	if len(e.buffer) >= bufferSize {
		e.flush()
	}
}

// introduce writes a reference to something that may be shared, and reports whether it is new.
func introduce[T comparable](e *encoder, known map[T]int, thing T) bool {
	if thing == *new(T) {
		e.number(absent)
		return false
	}
	number, met := known[thing]
	if met {
		e.number(firstNumber + number)
	} else {
		known[thing] = len(known)
		e.number(fresh)
	}
	return !met
}

func (e *encoder) zone(c *cell, zone *time.Location) {
	if !introduce(e, e.zones, zone) {
		return
	}
	if _, err := time.LoadLocation(zone.String()); err != nil || zone.String() == "" {
		e.err = cmp.Or(e.err, fmt.Errorf("%s is in a time zone that cannot be found by its name, %q", c.name, zone))
	}
	e.text(zone.String())
}

func (e *encoder) function(c *cell, p unsafe.Pointer) {
	if load[unsafe.Pointer](p) == nil {
		e.number(absent)
	} else if number := functionAt(p, c.typ); number >= 0 {
		e.number(firstNumber + number)
	} else {
		e.err = cmp.Or(e.err, unregistered(c))
	}
}

func (e *encoder) reference(c *cell, to region) {
	switch {
	case to.base == nil:
		e.number(absent)
	case to.count == 0:
		e.number(fresh)
	default:
		number := e.find(to)
		e.number(firstNumber + number)
		e.number(int(to.start() - e.regions[number].start()))
		if c.kind == sliceCell {
			e.number(int(to.count))
		}
	}
}

func (e *encoder) table(c *cell, p unsafe.Pointer) {
	if !introduce(e, e.maps, load[unsafe.Pointer](p)) {
		return
	}
	e.number(reflect.NewAt(c.typ, p).Elem().Len())
	c.entries(p, func(key, value unsafe.Pointer) {
		e.value(c.key, key)
		e.value(c.elem, value)
	})
}

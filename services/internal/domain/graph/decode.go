package graph

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"time"
	"unsafe"
)

var errDamaged = errors.New("the bytes are not an encoding of this type")

type decoder struct {
	in      *bufio.Reader
	err     error
	left    uintptr // how many more cells the input could hold, which bounds what is allocated
	regions []region
	strings []string
	zones   []*time.Location
	maps    []reflect.Value
}

// Decode reads an encoding of at most size bytes, to its end, into what a pointer refers to. The
// root keeps its fields that are not stored, and is unusable after an error. Damaged bytes cannot
// make a pointer of the wrong type, but it takes a checksum to be sure of noticing them.
func Decode(in io.Reader, size int64, root any) error {
	s, err := schemaOf(reflect.ValueOf(root))
	if err != nil {
		return err
	}
	d := &decoder{in: bufio.NewReaderSize(in, bufferSize), left: uintptr(size)}
	d.allocate(s, reflect.ValueOf(root).UnsafePointer())
	for _, r := range d.regions {
		for i := uintptr(0); i < r.count && d.err == nil; i++ {
			d.value(r.layout, r.at(i))
		}
	}
	if d.err != nil {
		return d.err
	}
	if _, err := d.in.ReadByte(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errDamaged)
	}
	if restorer, ok := root.(Restorer); ok {
		restorer.Restored()
	}
	return nil
}

func (d *decoder) fail(err error) {
	if err != nil && d.err == nil {
		d.err = err
	}
}

func (d *decoder) expect(sound bool) bool {
	if !sound {
		d.fail(errDamaged)
	}
	return d.err == nil
}

// afford reports whether the input could hold so many things of so many bytes each.
func (d *decoder) afford(count uintptr, each int) bool {
	if !d.expect(count <= d.left/uintptr(max(1, each))) {
		return false
	}
	d.left -= count * uintptr(each)
	return true
}

func (d *decoder) number() uintptr {
	n, err := binary.ReadUvarint(d.in)
	d.fail(err)
	return uintptr(n)
}

func (d *decoder) bytes(into []byte) {
	_, err := io.ReadFull(d.in, into)
	d.fail(err)
}

func (d *decoder) text() string {
	length := d.number()
	if !d.afford(length, 1) {
		return ""
	}
	text := make([]byte, length)
	d.bytes(text)
	return unsafe.String(unsafe.SliceData(text), length)
}

func (d *decoder) allocate(s *schema, root unsafe.Pointer) {
	regions, top := d.number(), d.number()
	if !d.expect(top < regions) || !d.afford(regions, 2) {
		return
	}
	d.regions = make([]region, regions)
	for i := range regions {
		number, count := d.number(), d.number()
		if !d.expect(number < uintptr(len(s.layouts)) && count > 0) || !d.afford(count, len(s.layouts[number].cells)) {
			return
		}
		r := region{layout: s.layouts[number], base: root, count: count}
		switch {
		case i == top:
			d.expect(number == 0 && count == 1)
		case count == 1:
			r.base = reflect.New(r.Type).UnsafePointer()
		default:
			r.base = reflect.MakeSlice(reflect.SliceOf(r.Type), int(count), int(count)).UnsafePointer()
		}
		d.regions[i] = r
	}
}

func (d *decoder) value(l *layout, value unsafe.Pointer) {
	for i := 0; i < len(l.cells) && d.err == nil; i++ {
		c := &l.cells[i]
		switch p := unsafe.Add(value, c.offset); c.kind {
		case rawCell:
			d.bytes(unsafe.Slice((*byte)(p), c.size))
		case integerCell:
			n, err := binary.ReadVarint(d.in)
			d.fail(err)
			if c.size == 4 {
				store(p, int32(n))
			} else {
				store(p, n)
			}
		case stringCell:
			s, _ := recall(d, &d.strings, d.text)
			store(p, s)
		case zoneCell:
			zone, _ := recall(d, &d.zones, d.zone)
			store(p, zone)
		case functionCell:
			f, _ := recall(d, &functions, nil)
			d.assign(c, p, f)
		case pointerCell, sliceCell:
			d.reference(c, p)
		case mapCell:
			d.table(c, p)
		}
	}
}

// recall reads a reference to something that may be shared, and reports whether it is new.
func recall[T any](d *decoder, known *[]T, read func() T) (thing T, isNew bool) {
	switch number := d.number(); {
	case number == absent:
	case number == fresh && read != nil:
		thing, isNew = read(), true
		*known = append(*known, thing)
	case d.expect(number-firstNumber < uintptr(len(*known))):
		thing = (*known)[number-firstNumber]
	}
	return thing, isNew
}

func (d *decoder) zone() *time.Location {
	zone, err := time.LoadLocation(d.text())
	d.fail(err)
	return zone
}

// assign sets a map or a function. The zero Value stands for nil.
func (d *decoder) assign(c *cell, p unsafe.Pointer, v reflect.Value) {
	if place := reflect.NewAt(c.typ, p).Elem(); !v.IsValid() {
		place.SetZero()
	} else if d.expect(v.CanConvert(c.typ)) {
		place.Set(v.Convert(c.typ))
	}
}

func (d *decoder) reference(c *cell, p unsafe.Pointer) {
	var to sliceHeader
	switch number := d.number(); {
	case number == absent:
	case number == fresh && c.kind == sliceCell:
		to.data = unsafe.Pointer(new(struct{}))
	case d.expect(number-firstNumber < uintptr(len(d.regions))):
		r, offset, count := d.regions[number-firstNumber], d.number(), uintptr(1)
		if c.kind == sliceCell {
			count = d.number()
		}
		if d.expect(within(r.Type, r.count, offset, c.elem.Type, count)) {
			to = sliceHeader{unsafe.Add(r.base, offset), int(count), int(count)}
		}
	}
	if c.kind == sliceCell {
		store(p, to)
	} else {
		store(p, to.data)
	}
}

func (d *decoder) table(c *cell, p unsafe.Pointer) {
	var entries uintptr
	m, isNew := recall(d, &d.maps, func() reflect.Value {
		entries = d.number()
		if !d.afford(entries, len(c.key.cells)+len(c.elem.cells)) {
			entries = 0
		}
		return reflect.MakeMapWithSize(c.typ, int(entries))
	})
	d.assign(c, p, m)
	if !isNew {
		return
	}
	key, value := reflect.New(c.key.Type), reflect.New(c.elem.Type)
	for ; entries > 0 && d.err == nil; entries-- {
		d.value(c.key, key.UnsafePointer())
		d.value(c.elem, value.UnsafePointer())
		m.SetMapIndex(key.Elem(), value.Elem())
	}
}

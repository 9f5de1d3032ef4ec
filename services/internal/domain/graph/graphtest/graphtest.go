// Package graphtest checks what package graph carries, and shares no code with it.
package graphtest

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/ebb-scheduler/ebb/services/internal/domain/graph"
)

// Copy decodes the encoding of one root into another.
func Copy(to, from any) error {
	var encoded bytes.Buffer
	if err := graph.Encode(&encoded, from); err != nil {
		return err
	}
	return graph.Decode(&encoded, int64(encoded.Len()), to)
}

// Reload wipes a root, and decodes into it what it was.
func Reload(root any) error {
	var encoded bytes.Buffer
	if err := graph.Encode(&encoded, root); err != nil {
		return err
	}
	reflect.ValueOf(root).Elem().SetZero()
	return graph.Decode(&encoded, int64(encoded.Len()), root)
}

// Compare says where two roots differ, in a value or in which pointers are equal. It looks at the
// fields that are not stored too, and unlike reflect.DeepEqual can match maps with pointers in their keys.
func Compare(a, b any) error {
	c := &comparison{twin: map[pointer]pointer{}, taken: map[pointer]bool{}}
	err := c.compare(reflect.ValueOf(a), reflect.ValueOf(b))
	for len(c.tables) > 0 && err == nil {
		tables, known := c.tables, len(c.twin)
		c.tables = nil
		for _, t := range tables {
			err = c.table(t[0], t[1])
			if errors.Is(err, errStranger) {
				c.tables, err = append(c.tables, t), nil
			} else if err != nil {
				return err
			}
		}
		if len(c.twin) == known && len(c.tables) >= len(tables) {
			return fmt.Errorf("%s: %w", c.tables[0][0].Type(), errStranger)
		}
	}
	return err
}

var errStranger = errors.New("a key points to something that only keys point to, so it cannot be matched")

type pointer struct {
	reflect.Type
	address unsafe.Pointer
}

type comparison struct {
	twin   map[pointer]pointer
	taken  map[pointer]bool
	tables [][2]reflect.Value // maps wait until the pointers in their keys have been matched
}

func (c *comparison) compare(a, b reflect.Value) error {
	switch a.Kind() {
	case reflect.Struct:
		return c.fields(a, b)
	case reflect.Array:
		return c.elements(a, b)
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.Map, reflect.Pointer, reflect.Slice:
		if a.IsNil() || b.IsNil() {
			return equal(a.IsNil(), b.IsNil(), "being nil")
		}
		return c.references(a, b)
	}
	if !a.Equal(b) {
		return fmt.Errorf(" is %v, and %v", a, b)
	}
	return nil
}

func equal[T comparable](a, b T, what string) error {
	if a != b {
		return fmt.Errorf(" differs in %s: %v, and %v", what, a, b)
	}
	return nil
}

func (c *comparison) references(a, b reflect.Value) error {
	switch a.Kind() {
	case reflect.Slice:
		return c.elements(a, b)
	case reflect.Pointer:
		return c.pointers(a, b)
	case reflect.Func:
		return equal(a.Pointer(), b.Pointer(), "code")
	case reflect.Map:
		c.tables = append(c.tables, [2]reflect.Value{a, b})
	case reflect.Interface:
		if err := equal(a.Elem().Type(), b.Elem().Type(), "type"); err != nil {
			return err
		}
		return c.compare(copyOf(a.Elem()), copyOf(b.Elem()))
	}
	return nil
}

// open returns a field of an addressable struct as if it were exported.
func open(v reflect.Value, field int) reflect.Value {
	f := v.Field(field)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}

func copyOf(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

func (c *comparison) fields(a, b reflect.Value) error {
	for i := range a.NumField() {
		// A tree has a serial number, and a message a cache of its descriptor.
		if f := a.Type().Field(i); f.Name != "isoid" &&
			!strings.HasPrefix(f.Type.PkgPath(), "google.golang.org/protobuf/internal") {
			if err := c.compare(open(a, i), open(b, i)); err != nil {
				return fmt.Errorf(".%s%w", f.Name, err)
			}
		}
	}
	return nil
}

func (c *comparison) elements(a, b reflect.Value) error {
	if err := equal(a.Len(), b.Len(), "length"); err != nil {
		return err
	}
	for i := range a.Len() {
		if err := c.compare(a.Index(i), b.Index(i)); err != nil {
			return fmt.Errorf("[%d]%w", i, err)
		}
	}
	return nil
}

func (c *comparison) pointers(a, b reflect.Value) error {
	if zone, ok := reflect.TypeAssert[*time.Location](a); ok {
		return equal(zone.String(), fmt.Sprint(b), "name")
	}
	_, met := c.twin[pointer{a.Type(), a.UnsafePointer()}]
	if err := c.match(a, b); err != nil || met {
		return err
	}
	return c.compare(a.Elem(), b.Elem())
}

// match makes twins of two pointers, and of any to the structs inside what they point to.
func (c *comparison) match(a, b reflect.Value) error {
	x, y := pointer{a.Type(), a.UnsafePointer()}, pointer{b.Type(), b.UnsafePointer()}
	if twin, met := c.twin[x]; met || c.taken[y] {
		return equal(twin.address, y.address, "what else points there")
	}
	c.twin[x], c.taken[y] = y, true
	for i := 0; a.Elem().Kind() == reflect.Struct && i < a.Elem().NumField(); i++ {
		if f := a.Elem().Field(i); f.Kind() == reflect.Struct && f.Type().Size() > 0 {
			if err := c.match(open(a.Elem(), i).Addr(), open(b.Elem(), i).Addr()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *comparison) table(a, b reflect.Value) error {
	if err := equal(a.Len(), b.Len(), "length"); err != nil {
		return fmt.Errorf("%s%w", a.Type(), err)
	}
	var pairs [][2]reflect.Value
	for key, value := range a.Seq2() {
		twin := copyOf(key)
		if !c.translate(twin) {
			return errStranger
		}
		if !b.MapIndex(twin).IsValid() {
			return fmt.Errorf("only one %s has the key %v", a.Type(), key)
		}
		pairs = append(pairs, [2]reflect.Value{copyOf(value), copyOf(b.MapIndex(twin))})
	}
	for _, pair := range pairs {
		if err := c.compare(pair[0], pair[1]); err != nil {
			return fmt.Errorf("a value of a %s%w", a.Type(), err)
		}
	}
	return nil
}

// translate replaces the pointers in a key with their twins, if all are known.
func (c *comparison) translate(key reflect.Value) (known bool) {
	known = true
	switch {
	case key.Kind() == reflect.Pointer && !key.IsNil():
		var twin pointer
		twin, known = c.twin[pointer{key.Type(), key.UnsafePointer()}]
		key.Set(reflect.NewAt(key.Type().Elem(), twin.address))
	case key.Kind() == reflect.Struct:
		for i := range key.NumField() {
			known = c.translate(open(key, i)) && known
		}
	}
	return known
}

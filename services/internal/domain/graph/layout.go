package graph

import (
	"fmt"
	"reflect"
	"slices"
	"time"
)

// A layout is a type with its structs and arrays flattened.
type layout struct {
	reflect.Type
	number int
	size   uintptr
	cells  []cell
	links  []cell // the pointers, slices and maps among the cells
}

// A cell is the smallest thing that is written. It takes at least a byte.
type cell struct {
	kind         kind
	offset, size uintptr
	typ          reflect.Type
	key, elem    *layout
	name         string // for errors
}

type kind uint8

const (
	rawCell kind = iota
	integerCell
	stringCell
	zoneCell
	functionCell
	pointerCell
	sliceCell
	mapCell
)

// A schema is every type that a root can reach. The root's is the first.
type schema struct {
	layouts []*layout
	byType  map[reflect.Type]*layout
}

func schemaOf(root reflect.Value) (*schema, error) {
	if root.Kind() != reflect.Pointer || root.IsNil() {
		return nil, fmt.Errorf("the root is a %s, expected a pointer to a value", root.Kind())
	}
	s := &schema{byType: map[reflect.Type]*layout{}}
	_, err := s.layoutOf(root.Type().Elem(), root.Type().Elem().String())
	return s, err
}

func (s *schema) layoutOf(t reflect.Type, name string) (*layout, error) {
	if l := s.byType[t]; l != nil {
		return l, nil
	}
	l := &layout{Type: t, number: len(s.layouts), size: t.Size()}
	s.layouts, s.byType[t] = append(s.layouts, l), l
	return l, s.flatten(l, t, 0, name)
}

func (s *schema) flatten(l *layout, t reflect.Type, offset uintptr, name string) (err error) {
	switch {
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if stored(f) && err == nil {
				err = s.flatten(l, f.Type, offset+f.Offset, name+"."+f.Name)
			}
		}
	case t.Kind() == reflect.Array && t.Elem().Kind() != reflect.Uint8:
		for i := 0; i < t.Len() && err == nil; i++ {
			err = s.flatten(l, t.Elem(), offset+uintptr(i)*t.Elem().Size(), name)
		}
	case t.Size() > 0:
		c := cell{offset: offset, size: t.Size(), typ: t, name: name}
		err = s.classify(&c)
		l.cells = append(l.cells, c)
		if c.elem != nil {
			l.links = append(l.links, c)
		}
	}
	return err
}

func (s *schema) classify(c *cell) (err error) {
	switch t := c.typ; t.Kind() {
	case reflect.Bool, reflect.Int8, reflect.Uint8, reflect.Int16, reflect.Uint16, reflect.Float32, reflect.Float64,
		reflect.Array:
		c.kind = rawCell
	case reflect.Int, reflect.Uint, reflect.Int32, reflect.Uint32, reflect.Int64, reflect.Uint64:
		c.kind = integerCell
	case reflect.String:
		c.kind = stringCell
	case reflect.Func:
		c.kind = functionCell
		if !slices.ContainsFunc(functions, func(f reflect.Value) bool { return f.Type() == t }) {
			err = unregistered(c)
		}
	case reflect.Map:
		c.kind = mapCell
		c.key, err = s.layoutOf(t.Key(), c.name)
		if err == nil {
			c.elem, err = s.layoutOf(t.Elem(), c.name)
		}
	case reflect.Slice:
		c.kind = sliceCell
		c.elem, err = s.layoutOf(t.Elem(), c.name)
	case reflect.Pointer:
		c.kind = zoneCell
		if t != reflect.TypeFor[*time.Location]() {
			c.kind = pointerCell
			c.elem, err = s.layoutOf(t.Elem(), c.name)
		}
	default:
		err = fmt.Errorf("%s has type %s, which cannot be stored; %s", c.name, t, orLeaveItOut)
	}
	return err
}

const orLeaveItOut = "if it can be worked out again, tag its field `graph:\"-\"` and do so in the root's Restored method"

func unregistered(c *cell) error {
	return fmt.Errorf("%s is a function that has not been given to graph.Register; %s", c.name, orLeaveItOut)
}

func stored(f reflect.StructField) bool { return f.Tag.Get("graph") != "-" && !ignored[f.Type] }

// within reports whether n values of a wanted type lie at an offset into count values of another.
func within(t reflect.Type, count, offset uintptr, wanted reflect.Type, n uintptr) bool {
	if t.Size() == 0 || offset/t.Size() >= count {
		return false
	}
	index, offset := offset/t.Size(), offset%t.Size()
	switch {
	case t == wanted:
		return offset == 0 && n <= count-index
	case t.Kind() == reflect.Array:
		return within(t.Elem(), uintptr(t.Len()), offset, wanted, n)
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if offset >= f.Offset && offset-f.Offset < f.Type.Size() {
				return stored(f) && within(f.Type, 1, offset-f.Offset, wanted, n)
			}
		}
	}
	return false
}

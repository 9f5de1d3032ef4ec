// Package graph writes a value and all that it refers to as bytes, which the same build of the
// program can read back. Unexported fields, cycles, pointers into structs and slices, and what is
// shared all come back as they were. Only the spare capacity of slices is lost.
//
// What it cannot carry, it refuses by type, whether or not a value is there: interfaces, channels,
// unsafe pointers, and functions that have not been registered. A field tagged `graph:"-"` is left out.
package graph

import (
	"reflect"
	"unsafe"
)

// A Restorer is a root that has fields to work out again once the rest has been decoded.
type Restorer interface{ Restored() }

// These are written only while the program is initialized, so a build always numbers them alike.
var (
	functions []reflect.Value
	ignored   = map[reflect.Type]bool{}
)

// Register lets values refer to a declared function, such as the order of a tree. Call it from init.
func Register[F any](function F) {
	functions = append(functions, reflect.ValueOf(&function).Elem())
}

// Ignore leaves out every field of a type, for structs that cannot be tagged. Call it from init.
func Ignore[T any]() { ignored[reflect.TypeFor[T]()] = true }

// functionAt returns the number of the function stored at an address, or -1. It compares the whole
// value, since closures with the same code may have captured different things.
func functionAt(p unsafe.Pointer, t reflect.Type) int {
	for i, f := range functions {
		if f.Type() == t && load[unsafe.Pointer](f.Addr().UnsafePointer()) == load[unsafe.Pointer](p) {
			return i
		}
	}
	return -1
}

func load[T any](p unsafe.Pointer) T { return *(*T)(p) }

func store[T any](p unsafe.Pointer, value T) { *(*T)(p) = value }

// sliceHeader is any slice as it lies in memory.
type sliceHeader struct {
	data             unsafe.Pointer
	length, capacity int
}

package work

import (
	"errors"
	"strings"
)

// A Class says how a job is paid for, and so how well it is protected.
// Classes are numbered as in the API, from the best protected down.
type Class uint8

// The classes.
const (
	HP Class = iota + 1
	Budgeted
	Spot
	Unallocated
)

var classNames = [...]string{HP: "hp", Budgeted: "budgeted", Spot: "spot", Unallocated: "unallocated"}

// ParseClass reads a class's name in any case.
func ParseClass(text string) (Class, error) {
	for class := HP; class <= Unallocated; class++ {
		if strings.EqualFold(text, classNames[class]) {
			return class, nil
		}
	}
	return 0, errors.New("expected hp, budgeted, spot or unallocated")
}

// Valid reports whether c is one of the classes.
func (c Class) Valid() bool { return c >= HP && c <= Unallocated }

// Owner reports whether work of this class counts as owner demand.
func (c Class) Owner() bool { return c == HP || c == Budgeted }

func (c Class) String() string {
	if !c.Valid() {
		return ""
	}
	return classNames[c]
}

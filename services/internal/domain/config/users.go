package config

import (
	"slices"
	"strings"
)

// A User is one whose jobs have a Unix user to run as.
type User struct{ Name, UnixUser string }

// Users are sorted by name.
type Users []User

// UnixUser returns whom a user's jobs run as, or the empty name.
func (u Users) UnixUser(name string) string {
	if i, found := slices.BinarySearchFunc(u, User{Name: name}, User.Compare); found {
		return u[i].UnixUser
	}
	return ""
}

// Compare orders users by name.
func (u User) Compare(other User) int { return strings.Compare(u.Name, other.Name) }

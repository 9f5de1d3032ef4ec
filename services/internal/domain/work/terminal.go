package work

import "time"

// A TerminalSize is in characters. The zero TerminalSize stands for no terminal.
type TerminalSize struct{ Rows, Columns uint16 }

// Exists reports whether there is a terminal.
func (s TerminalSize) Exists() bool { return s != TerminalSize{} }

// HangUpGrace is how long before it is killed an interactive job gets SIGHUP.
const HangUpGrace = 2 * time.Second

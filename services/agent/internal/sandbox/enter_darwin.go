package sandbox

import "syscall"

// Methods returns none, since macOS has neither namespaces nor Landlock.
func Methods() []Method { return nil }

// Prepare does nothing.
func (Method) Prepare(*syscall.SysProcAttr) {}

// Enter does nothing.
func (Sandbox) Enter() error { return nil }

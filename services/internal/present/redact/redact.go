// Package redact keeps API tokens out of messages and logs.
package redact

import "github.com/ebb-scheduler/ebb/services/internal/domain/lazy"

var token = lazy.Regexp(`ebb_[A-Z2-7]{26,}`)

// HasToken reports whether a text contains something that looks like an API token.
func HasToken(text string) bool { return token().MatchString(text) }

// Tokens returns a text with everything that looks like an API token blanked out.
func Tokens(text string) string { return token().ReplaceAllLiteralString(text, "[a token]") }

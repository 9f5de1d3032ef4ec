package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/lazy"
)

const maxAddress = 254

var (
	domainPattern = lazy.Regexp(`^[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?$`)
	// A mailbox has no % or !, with which a mail server may forward to another domain.
	mailboxPattern = lazy.Regexp(`^[\w'+-]+(\.[\w'+-]+)*$`)
)

// NotificationRules say where email may be sent.
type NotificationRules struct {
	AllowedAddresses []string // each an address, or @ and a domain; in lower case, and sorted
	DefaultDomain    string   // completes a user's name to an address, unless it is empty
}

func (r NotificationRules) settings() []Setting {
	return []Setting{
		{"notifications.allowed_addresses", flowList(r.AllowedAddresses, Quote)},
		{"notifications.default_domain", Quote(r.DefaultDomain)},
	}
}

// AllowsAny reports whether email may be sent anywhere.
func (r NotificationRules) AllowsAny() bool {
	return len(r.AllowedAddresses) > 0 || r.DefaultDomain != ""
}

// Allowed returns the address that a text stands for, or "" if email may not be sent there. A text without an @ is a
// name in the default domain.
func (r NotificationRules) Allowed(text string) string {
	if !strings.Contains(text, "@") {
		text += "@" + r.DefaultDomain
	}
	if !IsAddress(text) {
		return ""
	}
	lower := strings.ToLower(text)
	domain := lower[strings.IndexByte(lower, '@'):]
	if strings.EqualFold(domain[1:], r.DefaultDomain) || slices.Contains(r.AllowedAddresses, domain) ||
		slices.Contains(r.AllowedAddresses, lower) {
		return text
	}
	return ""
}

// IsAddress reports whether a text is one plain email address.
func IsAddress(text string) bool {
	mailbox, domain, _ := strings.Cut(text, "@")
	return len(text) <= maxAddress && mailboxPattern().MatchString(mailbox) && domainPattern().MatchString(domain)
}

// ParseAllowedAddress reads an entry of notifications.allowed_addresses.
func ParseAllowedAddress(text string) (string, error) {
	if !IsAddress(text) && (!strings.HasPrefix(text, "@") || !IsAddress("anyone"+text)) {
		return "", errors.New(`expected an address such as ada@example.org, or a whole domain such as "@example.org"`)
	}
	return strings.ToLower(text), nil
}

// ParseDomain reads notifications.default_domain, which may be empty.
func ParseDomain(text string) (string, error) {
	if text != "" && !IsAddress("anyone@"+text) {
		return "", errors.New("expected a domain such as example.org")
	}
	return text, nil
}

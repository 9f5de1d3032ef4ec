// Package endpoint holds the HTTP code that all destinations share. It decides which addresses are allowed, and what a
// failed request means. Its errors never include a URL or a response, because either may contain a secret.
package endpoint

import (
	"net/netip"
	"net/url"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

const maxURL = 2048

// An Address is where a destination is, and the secret that goes with it.
type Address struct {
	URL    string `json:"url"`
	Secret string `json:"secret"`
}

// Origin checks a URL, and returns the part of it that is no secret.
func Origin(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || len(text) > maxURL || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http") {
		return "", refusal.Invalid.Errorf("the URL should be like https://example.com/hook, and at most %d bytes long",
			maxURL)
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	if u.Scheme == "http" && !ip.IsLoopback() && u.Hostname() != "localhost" {
		return "", refusal.Invalid.Errorf("the URL must be https, unless its host is loopback")
	}
	return u.Scheme + "://" + u.Host, nil
}

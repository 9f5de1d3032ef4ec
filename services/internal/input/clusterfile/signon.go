package clusterfile

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/input/yamlwalk"
)

const (
	maxRoleGroups       = 1000
	maxScopes           = 32
	maxAllowedAddresses = 10_000
	maxSignOnText       = 512
)

func readSignOn(r *config.SignOnRules, v yamlwalk.Value) {
	if !r.Enabled() {
		*r = config.DefaultSignOn()
	}
	groups := func(into *[]string) func(yamlwalk.Value) {
		return func(list yamlwalk.Value) { *into = readBoundedSet(list, config.ParseGroup, maxRoleGroups) }
	}
	v.Mapping(yamlwalk.Keys{
		"issuer":        yamlwalk.Into(&r.Issuer, parseIssuer),
		"client_id":     yamlwalk.Into(&r.ClientID, parseWord),
		"scopes":        func(list yamlwalk.Value) { r.Scopes = readBoundedSet(list, parseWord, maxScopes) },
		"user_claim":    yamlwalk.Into(&r.UserClaim, parseWord),
		"groups_claim":  yamlwalk.Into(&r.GroupsClaim, parseWord),
		"recheck_every": yamlwalk.Into(&r.RecheckEvery, config.DurationBetween(time.Second, unit.Day)),
		"max_age":       yamlwalk.Into(&r.MaxAge, config.DurationBetween(time.Second, 90*unit.Day)),
		"roles": func(roles yamlwalk.Value) {
			roles.Mapping(yamlwalk.Keys{
				"admin": groups(&r.Admins), "manager": groups(&r.Managers), "member": groups(&r.Members),
				"billing": groups(&r.Billing), "auditor": groups(&r.Auditors),
			})
		},
	}, "issuer", "client_id", "roles")
	if r.MaxAge < 4*r.RecheckEvery {
		v.Problem("has a max_age of %s, expected at least four times its recheck_every of %s",
			unit.FormatDuration(r.MaxAge), unit.FormatDuration(r.RecheckEvery))
	}
}

func parseIssuer(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || len(text) > maxSignOnText || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return "", errors.New("expected the provider's issuer URL, such as https://login.example.org/realms/lab")
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address
	if u.Scheme != "https" && (u.Scheme != "http" || (!ip.IsLoopback() && u.Hostname() != "localhost")) {
		return "", errors.New("expected an https URL; http is only for a provider on loopback")
	}
	return text, nil
}

func parseWord(text string) (string, error) {
	if text == "" || len(text) > maxSignOnText || strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' }) {
		return "", fmt.Errorf("expected 1 to %d bytes without spaces", maxSignOnText)
	}
	return text, nil
}

func readNotifications(r *config.NotificationRules, v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{
		"allowed_addresses": func(list yamlwalk.Value) {
			r.AllowedAddresses = readBoundedSet(list, config.ParseAllowedAddress, maxAllowedAddresses)
		},
		"default_domain": yamlwalk.Into(&r.DefaultDomain, config.ParseDomain),
	})
}

func readBoundedSet(list yamlwalk.Value, parse func(string) (string, error), most int) []string {
	set := readSet(list, parse)
	if len(set) > most {
		list.Problem("has %d entries, expected at most %d", len(set), most)
	}
	return set
}

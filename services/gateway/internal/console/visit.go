package console

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
)

// A visit is one request. What it exports is for the templates.
type visit struct {
	*Console
	ctx   context.Context // it carries the token, once there is one
	w     http.ResponseWriter
	r     *http.Request
	query url.Values

	Now time.Time
	Who *ebbv1.Token // nil for a stranger
}

func (v *visit) may(method string) bool { return authz.MayCall(v.Who.GetRole(), method) }

// SeesJobs reports whether a link to a job could lead anywhere.
func (v *visit) SeesJobs() bool { return v.may(ebbv1.EbbService_GetJob_FullMethodName) }

// Given returns a parameter of the URL.
func (v *visit) Given(name string) string {
	return strings.TrimSpace(strings.ToValidUTF8(v.query.Get(name), "\uFFFD"))
}

// With returns the URL of this page with one parameter changed, from the start of its list.
func (v *visit) With(name, value string) string {
	query := maps.Clone(v.query)
	query.Del("page")
	query.Set(name, value)
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{Path: v.r.URL.Path, RawQuery: query.Encode()}).String()
}

// A choice is a link among others, of which one leads here.
type choice struct {
	Label, URL string
	Current    bool
}

// choose returns which of some values a parameter has, the first if it has none, and a link to each.
func choose[T any](v *visit, name string, values []T, label func(T) string) (chosen T, links []choice, _ error) {
	labels := make([]string, len(values))
	for i, value := range values {
		labels[i] = label(value)
	}
	at := 0
	if given := v.Given(name); given != "" {
		at = slices.Index(labels, given)
		if at < 0 {
			return chosen, nil, status.Errorf(codes.InvalidArgument, "%s is %.60q, expected one of: %.300s",
				name, given, strings.Join(labels, ", "))
		}
	}
	for i, text := range labels {
		links = append(links, choice{text, v.With(name, text), i == at})
	}
	if len(values) > 0 {
		chosen = values[at]
	}
	return chosen, links, nil
}

func itself(text string) string { return text }

// Sections returns those that the visitor's role can read.
func (v *visit) Sections() (links []choice) {
	here, _, _ := strings.Cut(strings.TrimPrefix(v.r.URL.Path, root), "/")
	for _, s := range []struct{ label, path, method string }{
		{"Cluster", "", ebbv1.EbbService_ListNodes_FullMethodName},
		{"Jobs", "jobs", ebbv1.EbbService_ListJobs_FullMethodName},
		{"Spot", "spot", ebbv1.EbbService_GetSpotHistory_FullMethodName},
		{"Budgets", "budgets", ebbv1.EbbService_GetShares_FullMethodName},
		{"Invoices", "invoices", ebbv1.EbbService_ListInvoices_FullMethodName},
		{"Events", "events", ebbv1.EbbService_ListEvents_FullMethodName},
	} {
		if v.may(s.method) {
			links = append(links, choice{s.label, root + s.path, here == s.path || (here == "nodes" && s.path == "")})
		}
	}
	return links
}

// SeesOnlyTeams reports whether other teams' work is hidden.
func (v *visit) SeesOnlyTeams() bool {
	return v.Who.GetRole() == ebbv1.Role_ROLE_MEMBER || v.Who.GetRole() == ebbv1.Role_ROLE_MANAGER
}

// segment returns a part of the URL's path.
func (v *visit) segment(name string) string {
	return strings.ToValidUTF8(v.r.PathValue(name), "\uFFFD")
}

// numberIn reads a parameter that may be left out.
func (v *visit) numberIn(name string, least, most, usual int) (int, error) {
	if v.Given(name) == "" {
		return usual, nil
	}
	n, err := strconv.Atoi(v.Given(name))
	if err != nil || n < least || n > most {
		return 0, status.Errorf(codes.InvalidArgument, "%s is %.40q, expected a number from %d to %d",
			name, v.Given(name), least, most)
	}
	return n, nil
}

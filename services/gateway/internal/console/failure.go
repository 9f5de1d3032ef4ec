package console

import (
	"net/http"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/internal/present/redact"
)

// A problem is a failed call, for people.
type problem struct{ Heading, Cause, Advice string }

func problemOf(err error) *problem {
	if err == nil {
		return nil
	}
	p := &problem{
		Heading: "Something has gone wrong", Cause: redact.Tokens(status.Convert(err).Message()),
		Advice: "The gateway's log may say more.",
	}
	switch status.Code(err) {
	case codes.NotFound:
		p.Heading, p.Advice = "Not found", "Check the id or the name in the address."
	case codes.PermissionDenied:
		p.Heading, p.Advice = "Not allowed", "The console has the same permissions as your token. "+
			"An admin can give you another role, or add you to a budget."
	case codes.InvalidArgument, codes.FailedPrecondition:
		p.Heading, p.Advice = "That cannot be done as asked", "Go back, and change what you asked for."
	case codes.ResourceExhausted:
		p.Heading, p.Advice = "The gateway is busy", "Try again in a moment."
	case codes.DeadlineExceeded:
		p.Heading, p.Cause = "The cluster is not answering", "no answer came within "+pageTime.String()
		p.Advice = "A service may be stuck. Closed invoices and old jobs need the ledger, " +
			"and the spot quota needs the placement service."
	case codes.Unavailable:
		p.Heading, p.Advice = "The cluster is not answering",
			"A service may be restarting. Running jobs continue until their nodes' leases expire."
		if strings.HasPrefix(p.Cause, "the identity provider") {
			p.Heading, p.Advice = "The identity provider is not answering", "Try again later, or sign in with a token."
		} else if strings.Contains(p.Cause, "ledger") {
			p.Heading, p.Advice = "The ledger is not answering", "Closed invoices and old jobs are read from the "+
				"ledger. Jobs still run and are charged, and the ledger catches up when it is back."
		}
	}
	return p
}

// isMistyped reports whether a call failed for something that the visitor typed.
func isMistyped(err error) bool {
	return status.Code(err) == codes.NotFound || status.Code(err) == codes.InvalidArgument
}

func (v *visit) failure(err error) page {
	p, code := problemOf(err), runtime.HTTPStatusFromCode(status.Code(err))
	if code == http.StatusUnauthorized {
		v.Who = nil
		if v.r.Method == http.MethodPost && !strings.HasPrefix(v.r.URL.Path, root+"sign-") {
			p.Cause += ", so nothing was changed"
		}
		return page{template: "signin", status: code, Title: "Sign in", Still: true, Data: p.Cause}
	}
	return page{template: "failure", status: code, Title: p.Heading, Still: v.r.Method == http.MethodPost, Data: p}
}

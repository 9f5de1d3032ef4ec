package main

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// anyone includes callers who have no token.
const anyone = "anyone"

// whoMayCall is docs/guides/operators/access.md as a table. It owes nothing to the gateway's own rules.
var whoMayCall = map[string]string{
	"SubmitJob":   "admin manager member",
	"CancelJob":   "admin manager member",
	"RequeueJob":  "admin manager member",
	"HoldJob":     "admin manager member",
	"ReleaseJob":  "admin manager member",
	"UpdateJob":   "admin manager member",
	"ReadOutput":  "admin manager member",
	"OpenSession": "admin manager member",
	"GetJob":      "admin manager member auditor billing",
	"ListJobs":    "admin manager member auditor",
	"WaitJob":     "admin manager member auditor",
	"ExplainJob":  "admin manager member auditor",
	"GetStory":    "admin manager member auditor billing",

	"ImportDemand": "admin",

	"ListReservations":  "admin manager member auditor billing",
	"CreateReservation": "admin",
	"DeleteReservation": "admin",

	"ListPartitions": "admin manager member auditor billing",

	"ListNodes":   "admin manager member auditor billing",
	"GetNode":     "admin manager member auditor billing",
	"GetShares":   "admin manager member auditor billing",
	"GetQuota":    "admin manager member auditor billing",
	"GetForecast": "admin manager member auditor billing",
	"GetMetrics":  "admin manager member auditor billing",
	"GetUsage":    "admin manager member auditor billing",
	"ReadEvents":  "admin manager member auditor billing",
	"GetConfig":   "admin manager member auditor billing",
	"ApplyConfig": "admin manager",
	"DrainNode":   "admin",
	"ResumeNode":  "admin",

	"DeclareNodeLost": "admin",
	"RemoveNode":      "admin",
	"CreateBackup":    "admin",

	"ListEvents":        "admin manager member auditor billing",
	"GetSpotHistory":    "admin manager member auditor billing",
	"CreateConsoleLink": "admin manager member auditor billing",

	"ListInvoices":  "admin manager auditor billing",
	"GetInvoice":    "admin manager auditor billing",
	"ListCharges":   "admin manager auditor billing",
	"CloseInvoices": "admin billing",
	"CreditInvoice": "admin billing",

	"ListDestinations":  "admin auditor billing",
	"ListDeliveries":    "admin auditor billing",
	"ResendDeliveries":  "admin billing",
	"CreateDestination": "admin",
	"UpdateDestination": "admin",
	"DeleteDestination": "admin",
	"DismissDeliveries": "admin",
	"PauseDeliveries":   "admin",
	"ResumeDeliveries":  "admin",

	"GetClusterState": "admin auditor",
	"ExportLog":       "admin auditor",
	"CompareLedger":   "admin auditor billing",
	"VerifyLog":       "admin auditor billing",
	"RebuildLedger":   "admin",

	"GetIdentity":  "admin manager member auditor billing node bridge",
	"ListTokens":   "admin manager member auditor billing",
	"RevokeToken":  "admin manager member auditor billing",
	"RevokeTokens": "admin manager member auditor billing",
	"CreateToken":  "admin manager member auditor billing",
	"ListUsers":    "admin auditor",

	"Attend":        "node",
	"SaveOutput":    "node bridge admin",
	"AwaitSessions": "node bridge admin",
	"ServeSession":  "node bridge admin",

	"FollowBridge":    "bridge admin",
	"ReportNodes":     "bridge admin",
	"ForgetNode":      "bridge admin",
	"SubmitWorkload":  "bridge admin",
	"GetWorkload":     "bridge admin",
	"ExplainWorkload": "bridge admin",
	"SetEligibility":  "bridge admin",
	"CancelWorkload":  "bridge admin",

	"GetNotifications": "admin manager member auditor billing",
	"SetNotifications": "admin manager member auditor billing",

	"StartLogin":  anyone,
	"FinishLogin": anyone,

	"ServerReflectionInfo": "admin manager member auditor billing",
}

// plainHandlers are the patterns that the gateway serves itself, and whether they need no token.
// All else that is under "/" is the API. The console takes no token in a header.
var plainHandlers = map[string]bool{"/": false, "GET /readyz": true, "/console/": false, "GET /{$}": false}

// A bearer is a token to try. One that is no good has no role, and a reason instead.
type bearer struct{ token, role, reason string }

func TestEveryRouteWithEveryRole(t *testing.T) {
	c := newCluster(t).start()
	bearers := c.bearers()
	conn := must(grpc.NewClient(strings.TrimPrefix(c.url, "http://"),
		grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	bindings, unused := restBindings(), maps.Clone(whoMayCall)

	for _, method := range c.servedMethods(conn) {
		name := string(method.Name())
		delete(unused, name)
		if whoMayCall[name] == "" {
			t.Errorf("whoMayCall does not say who may call %s", method.FullName())
		}
		for _, b := range bearers {
			c.judge(name, "gRPC", b, c.callEmpty(conn, method, b.token))
			for _, route := range bindings[method.FullName()] {
				c.judge(name, route.verb+" "+route.path, b, c.requestEmpty(route, b.token))
			}
		}
		delete(bindings, method.FullName())
	}
	if len(unused)+len(bindings) > 0 {
		t.Errorf("nothing serves %v or %v", unused, bindings)
	}

	for _, pattern := range handledPatterns() {
		open, expected := plainHandlers[pattern]
		if !expected {
			t.Errorf("plainHandlers does not say who may ask for %q", pattern)
		}
		for _, b := range bearers {
			if code, _ := c.request(http.MethodGet, strings.TrimSuffix(strings.TrimPrefix(pattern, "GET "), "{$}"),
				b.token, ""); open != (code == http.StatusOK) {
				t.Errorf("%s as %s%s: %d", pattern, b.role, b.reason, code)
			}
		}
	}

	c.ebb("audit", "export", "export")
	kept := c.ebb("events", "-o", "json") + c.read("export") + c.up.said()
	for _, b := range bearers {
		if b.token != "" && strings.Contains(kept, b.token) {
			t.Errorf("the token of %s%s is in a log", b.role, b.reason)
		}
	}
}

// bearers has one for each role in the API. Those that are no good would be admins.
func (c *cluster) bearers() []bearer {
	expired := c.ebb("token", "create", "--user", "late", "--role", "admin", "--expires", "1s")
	bearers := []bearer{
		{reason: "expected the header"},
		{token: "ebb_ABCDEFGHIJKLMNOPQRSTUVWXYZ", reason: "not one of this cluster's"},
		{token: expired, reason: "the token expired at"},
		{token: c.ebb("token", "create", "--user", "gone", "--role", "admin"), reason: "has been revoked"},
	}
	c.ebb("token", "revoke", "--user", "gone")
	for number := int32(1); ebbv1.Role_name[number] != ""; number++ {
		role := strings.ToLower(strings.TrimPrefix(ebbv1.Role_name[number], "ROLE_"))
		holder := []string{"--user", "ada", "--role", role}
		if role == "node" || role == "bridge" {
			holder = []string{"--" + role, "far"}
		}
		bearers = append(bearers, bearer{token: c.ebb(append([]string{"token", "create"}, holder...)...), role: role})
	}
	eventually(c.t, "a token expires", func() bool {
		code, _ := c.request(http.MethodGet, "/v1/identity", expired, "")
		return code == http.StatusUnauthorized
	})
	return bearers
}

// judge takes any complaint about the request itself as a sign that the guard let it pass.
func (c *cluster) judge(method, route string, b bearer, got *status.Status) {
	c.t.Helper()
	want, says := []codes.Code{codes.OK, codes.InvalidArgument, codes.NotFound, codes.FailedPrecondition}, ""
	switch {
	case whoMayCall[method] == anyone:
	case b.role == "":
		want, says = []codes.Code{codes.Unauthenticated}, b.reason
	case !slices.Contains(strings.Fields(whoMayCall[method]), b.role):
		want, says = []codes.Code{codes.PermissionDenied}, "has the role "+b.role+", but this needs the role"
	case method == "SaveOutput" && b.role != "node": // they may save only that of a bridge's nodes
		want, says = []codes.Code{codes.PermissionDenied}, "has no bridge"
	}
	if !slices.Contains(want, got.Code()) || !strings.Contains(got.Message(), says) ||
		(b.token != "" && strings.Contains(got.Message(), b.token)) {
		c.t.Errorf("%s by %s as %s%s: %v, want one of %v that says %q and has no token",
			method, route, b.role, b.reason, got, want, says)
	}
}

// servedMethods asks the server what it serves.
func (c *cluster) servedMethods(conn *grpc.ClientConn) (methods []protoreflect.MethodDescriptor) {
	ctx := metadata.AppendToOutgoingContext(c.t.Context(), "authorization", "Bearer "+c.token("admin"))
	stream := must(reflectionv1.NewServerReflectionClient(conn).ServerReflectionInfo(ctx))
	must(0,
		stream.Send(&reflectionv1.ServerReflectionRequest{
			MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{},
		}))
	for _, service := range must(stream.Recv()).GetListServicesResponse().GetService() {
		described := must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.GetName()))).(protoreflect.ServiceDescriptor)
		for i := range described.Methods().Len() {
			methods = append(methods, described.Methods().Get(i))
		}
	}
	return methods
}

// callEmpty makes a call that asks for nothing, and reads to its end.
func (c *cluster) callEmpty(conn *grpc.ClientConn, method protoreflect.MethodDescriptor, token string) *status.Status {
	ctx := c.t.Context()
	if token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	route := "/" + string(method.Parent().FullName()) + "/" + string(method.Name())
	stream := must(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, route))
	var request proto.Message = dynamicpb.NewMessage(method.Input())
	if route == ebbv1.AgentService_SaveOutput_FullMethodName {
		request = &ebbv1.SaveOutputRequest{Node: "far"}
	}
	if !method.IsStreamingClient() {
		_ = stream.SendMsg(request) // a refusal comes from RecvMsg
	}
	err := stream.CloseSend()
	for err == nil {
		err = stream.RecvMsg(dynamicpb.NewMessage(method.Output()))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return status.Convert(err)
}

type binding struct{ verb, path string }

var placeholder = regexp.MustCompile(`\{[^}]+\}`)

func (c *cluster) requestEmpty(b binding, token string) *status.Status {
	code, body := c.request(b.verb, placeholder.ReplaceAllString(b.path, "1"), token, "")
	meaning, known := map[int]codes.Code{
		http.StatusOK:           codes.OK,
		http.StatusUnauthorized: codes.Unauthenticated,
		http.StatusForbidden:    codes.PermissionDenied,
		http.StatusBadRequest:   codes.InvalidArgument,
		http.StatusNotFound:     codes.NotFound,
	}[code]
	if !known {
		meaning = codes.Unknown
	}
	return status.New(meaning, body)
}

type httpRule struct {
	Selector protoreflect.FullName
	More     []httpRule `yaml:"additional_bindings"`
	Body     string
	Paths    map[string]string `yaml:",inline"` // by verb
}

func restBindings() map[protoreflect.FullName][]binding {
	var routes struct{ HTTP struct{ Rules []httpRule } }
	must(0, yaml.Unmarshal(must(os.ReadFile("../../proto/routes.yaml")), &routes))
	bindings := map[protoreflect.FullName][]binding{}
	for _, rule := range routes.HTTP.Rules {
		for _, each := range append(rule.More, rule) {
			for verb, path := range each.Paths {
				bindings[rule.Selector] = append(bindings[rule.Selector], binding{strings.ToUpper(verb), path})
			}
		}
	}
	return bindings
}

var handled = regexp.MustCompile(`\w*(?:[mM]ux|rest)\.Handle(?:Func|Path)?\("?([^",]*)`)

// handledPatterns reads the gateway's source, since a ServeMux does not list its patterns.
func handledPatterns() (patterns []string) {
	must(0, filepath.WalkDir("../gateway", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			for _, found := range handled.FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
				patterns = append(patterns, found[1])
			}
		}
		return err
	}))
	return patterns
}

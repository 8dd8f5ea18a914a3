package wire

import (
	"encoding/json"
	"net/http"

	"perch/internal/plain"
)

// HeaderParty lets a client of a revision without sessions say which requests are its own.
const HeaderParty = "X-Perch-Client"

// CheckEra finds the era of a request that a server got, and refuses one that
// does not hold to it. revision is what its header says. The rest of the
// header is checked against the body too, unless it is nil.
func CheckEra(method string, params Object, revision string, header http.Header) (modern bool, err error) {
	meta := params.Inner("_meta")
	stated := meta.Text(MetaRevision)
	modern = revision == Modern || stated != "" || method == Discover
	switch {
	case !modern && revision != "" && !IsLegacy(revision) && method != Initialize:
		return false, unsupported(revision)
	case !modern:
		return false, nil
	case stated == "" || !View(meta.Get(MetaCapabilities)).IsObject():
		return true, Errorf(CodeInvalidParams, "a request of %s needs %s and %s in its _meta", Modern, MetaRevision, MetaCapabilities)
	case header != nil && revision != stated:
		return true, headerMismatch(HeaderRevision)
	case stated != Modern:
		return true, unsupported(stated)
	}
	if header != nil {
		err = CheckMirrors(header, method, params, nil)
	}
	if err == nil && meta.Get(MetaLogLevel) != nil {
		err = CheckLogLevel(meta.Text(MetaLogLevel))
	}
	return true, err
}

// CheckRevision refuses the header of what is no request, if that names a revision that perch does not speak.
func CheckRevision(revision string) error {
	if revision != "" && revision != Modern && !IsLegacy(revision) {
		return unsupported(revision)
	}
	return nil
}

func unsupported(revision string) error {
	failure := Errorf(CodeUnsupportedRevision, "perch does not speak the revision %q of MCP in this way", plain.Excerpt(revision, 40))
	failure.Data = Object{}.With("supported", Revisions).With("requested", revision).JSON()
	return failure
}

// Modernized adds what the modern era demands of a result, where that is missing.
func Modernized(method string, result json.RawMessage) json.RawMessage {
	fields := ObjectOf(result).Default("resultType", Completed)
	if meta := fields.Inner("_meta"); meta.Get(MetaServerInfo) == nil {
		fields = fields.With("_meta", meta.With(MetaServerInfo, Identity()))
	}
	_, isList := ListOf(method)
	cacheable := isList || method == Discover || method == ReadResource
	if cacheable && fields.Text("resultType") != InputRequired {
		fields = fields.Default("ttlMs", 0).Default("cacheScope", "private")
	}
	return fields.JSON()
}

// StatusOf follows the modern era in telling some errors by their HTTP status. The first era has them all as 200.
func StatusOf(response Message, modern bool) int {
	switch {
	case response.Error == nil:
		return http.StatusOK
	case response.Error.Code == CodeUnsupportedRevision:
		return http.StatusBadRequest
	case !modern:
		return http.StatusOK
	}
	switch response.Error.Code {
	case CodeMethodNotFound:
		return http.StatusNotFound
	case CodeInvalidParams, CodeHeaderMismatch, CodeMissingCapability:
		return http.StatusBadRequest
	default:
		return http.StatusOK
	}
}

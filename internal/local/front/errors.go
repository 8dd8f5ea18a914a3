package front

import (
	"errors"
	"net/http"

	"perch/internal/httpx"
	"perch/internal/local/chat"
)

func statusOf(err error) int {
	if known, ok := errors.AsType[*chat.Error](err); ok {
		return known.Status
	}
	return http.StatusServiceUnavailable
}

// codeOf is the word by which a program tells an error, or "".
func codeOf(err error) string {
	if known, ok := errors.AsType[*chat.Error](err); ok {
		return known.Code
	}
	return ""
}

func refuse(w http.ResponseWriter, status int, err error) {
	httpx.WriteJSON(w, status, errorBody(status, err))
}

// errorBody has the shape that both APIs' clients read.
func errorBody(status int, err error) object {
	detail := object{"message": err.Error(), "type": "api_error", "code": nil, "param": nil}
	switch {
	case status == http.StatusUnauthorized:
		detail["type"] = "authentication_error"
	case status == http.StatusForbidden:
		detail["type"] = "permission_error"
	case status == http.StatusNotFound:
		detail["type"] = "not_found_error"
	case status < http.StatusInternalServerError:
		detail["type"] = "invalid_request_error"
	}
	if code := codeOf(err); code != "" {
		detail["code"] = code
	}
	return object{"type": "error", "error": detail}
}

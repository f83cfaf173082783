/** Whether a request failed for a reason that waiting does not mend: the server's certificate, or TLS on one side only. */
export const isTlsFault = (code: string | undefined): boolean =>
  /CERT|^UNABLE_TO_|^ERR_(TLS|SSL)_|^EPROTO$|^HPE_INVALID_CONSTANT$/.test(code ?? '');

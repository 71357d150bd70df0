//! The few calls of MIT's GSSAPI library (RFC 2744) that a login needs. It is loaded when a listener asks for it.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::Arc;

const FILE: &str = "libgssapi_krb5.so.2";

const COMPLETE: u32 = 0;
const CONTINUE_NEEDED: u32 = 1;
const FOR_INITIATING: c_int = 1;
const FOR_ACCEPTING: c_int = 2;
const INDEFINITE: u32 = u32::MAX;
const MAJOR_CODE: c_int = 1;
const MINOR_CODE: c_int = 2;
const MUTUAL: u32 = 2;
const INTEGRITY: u32 = 32;

/// Object identifiers, without their tag and length.
const KERBEROS: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";
const SERVICE_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04";

/// A name, a credential or a context. Null is none.
type Handle = *mut c_void;
/// An argument that is left out.
type Unused = *const c_void;

/// Bytes that the library only reads. A buffer counts them in a `usize`, and an identifier in a `u32`.
#[repr(C)]
struct Lent<'a, Length>(Length, *const u8, PhantomData<&'a [u8]>);

/// A buffer that the library fills, and must release.
#[repr(C)]
struct Filled(usize, *mut u8);

#[repr(C)]
struct List<'a, Count, T>(Count, *const T, PhantomData<&'a [T]>);

/// Where a credential comes from.
pub(super) struct Source {
    pub principal: Option<String>,
    pub store: Vec<(&'static str, String)>,
}

/// One side of one login.
pub struct Context {
    library: Arc<Library>,
    credential: Handle,
    peer: Handle,
    context: Handle,
}

// SAFETY: its handles are its own, and the library lets any one thread at a time use them.
unsafe impl Send for Context {}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub(super) struct Library {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Library {
            pub fn load() -> Result<Self, String> {
                let failed = |error: libloading::Error| std::error::Error::source(&error).map_or(error.to_string(), |it| it.to_string());
                // SAFETY: the library's initialisers ask nothing of the program.
                let library = unsafe { libloading::Library::new(FILE) }.map_err(failed)?;
                // It is never unloaded, so its functions and its caches of tickets stay.
                let library = Box::leak(Box::new(library));
                // SAFETY: each signature is that of gssapi.h, gssapi_ext.h or krb5.h.
                Ok(unsafe { Self { $($name: *library.get(stringify!($name)).map_err(failed)?,)* } })
            }
        }
    };
}

functions! {
    gss_import_name(&mut u32, &Lent<usize>, &Lent<u32>, &mut Handle) -> u32;
    gss_display_name(&mut u32, Handle, &mut Filled, Unused) -> u32;
    gss_acquire_cred_from(
        &mut u32, Handle, u32, &List<usize, Lent<u32>>, c_int, Option<&List<u32, [*const c_char; 2]>>, &mut Handle,
        Unused, Unused
    ) -> u32;
    gss_accept_sec_context(
        &mut u32, &mut Handle, Handle, &Lent<usize>, Unused, &mut Handle, Unused, &mut Filled, Unused, Unused, Unused
    ) -> u32;
    gss_init_sec_context(
        &mut u32, Handle, &mut Handle, Handle, &Lent<u32>, u32, u32, Unused, &Lent<usize>, Unused, &mut Filled,
        Unused, Unused
    ) -> u32;
    gss_wrap(&mut u32, Handle, c_int, u32, &Lent<usize>, Unused, &mut Filled) -> u32;
    gss_unwrap(&mut u32, Handle, &Lent<usize>, &mut Filled, Unused, Unused) -> u32;
    gss_display_status(&mut u32, u32, c_int, Unused, &mut u32, &mut Filled) -> u32;
    gss_release_buffer(&mut u32, &mut Filled) -> u32;
    gss_release_name(&mut u32, &mut Handle) -> u32;
    gss_release_cred(&mut u32, &mut Handle) -> u32;
    gss_delete_sec_context(&mut u32, &mut Handle, Unused) -> u32;
    krb5_init_context(&mut Handle) -> i32;
    krb5_get_default_realm(Handle, &mut *mut c_char) -> i32;
    krb5_free_default_realm(Handle, *mut c_char);
    krb5_free_context(Handle);
}

impl Library {
    pub fn default_realm(&self) -> Option<String> {
        let (mut context, mut text) = (null_mut(), null_mut());
        // SAFETY: each pointer is used only after the call that fills it has succeeded, and is freed once.
        unsafe {
            ((self.krb5_init_context)(&mut context) == 0).then_some(())?;
            let realm = ((self.krb5_get_default_realm)(context, &mut text) == 0).then(|| {
                let realm = CStr::from_ptr(text).to_string_lossy().into_owned();
                (self.krb5_free_default_realm)(context, text);
                realm
            });
            (self.krb5_free_context)(context);
            realm
        }
    }

    /// What `call` has put in the buffer, and whether it is complete.
    fn run(&self, call: impl FnOnce(&mut u32, &mut Filled) -> u32) -> Result<(Vec<u8>, bool), String> {
        let (mut minor, mut filled) = (0, Filled(0, null_mut()));
        let major = call(&mut minor, &mut filled);
        let bytes = self.take(filled);
        match major {
            COMPLETE | CONTINUE_NEEDED => Ok((bytes, major == COMPLETE)),
            _ => {
                let ((code, kind), mut text) = (
                    if minor == 0 { (major, MAJOR_CODE) } else { (minor, MINOR_CODE) },
                    Filled(0, null_mut()),
                );
                // SAFETY: the mechanism may be left out, and the rest are references.
                unsafe { (self.gss_display_status)(&mut 0, code, kind, null(), &mut 0, &mut text) };
                Err(format!("Kerberos says {:?}", String::from_utf8_lossy(&self.take(text))))
            }
        }
    }

    fn take(&self, mut filled: Filled) -> Vec<u8> {
        if filled.1.is_null() {
            return Vec::new();
        }
        // SAFETY: the library has put so many bytes there, which are copied before they are released.
        unsafe {
            let bytes = std::slice::from_raw_parts(filled.1, filled.0).to_vec();
            (self.gss_release_buffer)(&mut 0, &mut filled);
            bytes
        }
    }
}

impl Context {
    pub(super) fn accepting(library: &Arc<Library>, source: &Source) -> Result<Self, String> {
        Self::new(library, source, FOR_ACCEPTING)
    }

    /// `service` is `NAME@HOST`.
    pub(super) fn initiating(library: &Arc<Library>, source: &Source, service: &str) -> Result<Self, String> {
        let mut context = Self::new(library, source, FOR_INITIATING)?;
        context.set_peer(Some((service, SERVICE_NAME)))?;
        Ok(context)
    }

    /// The token to answer with, and whether the client is now known.
    pub(super) fn accept(&mut self, token: &[u8]) -> Result<(Vec<u8>, bool), String> {
        self.set_peer(None)?;
        let Self { library, credential, peer, context } = self;
        // SAFETY: the handles are the library's own or null, and what is left out is optional.
        library.run(|minor, out| unsafe {
            (library.gss_accept_sec_context)(
                minor,
                context,
                *credential,
                &buffer(token),
                null(),
                peer,
                null(),
                out,
                null(),
                null(),
                null(),
            )
        })
    }

    pub(super) fn initiate(&mut self, token: &[u8]) -> Result<(Vec<u8>, bool), String> {
        let (Self { library, credential, peer, context }, flags) = (self, MUTUAL | INTEGRITY);
        // SAFETY: as in `accept`.
        library.run(|minor, out| unsafe {
            (library.gss_init_sec_context)(
                minor,
                *credential,
                context,
                *peer,
                &identifier(KERBEROS),
                flags,
                0,
                null(),
                &buffer(token),
                null(),
                out,
                null(),
                null(),
            )
        })
    }

    pub(super) fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, String> {
        let Self { library, context, .. } = self;
        // SAFETY: as in `accept`.
        Ok(library
            .run(|minor, out| unsafe {
                (library.gss_wrap)(minor, *context, 0, 0, &buffer(message), null(), out)
            })?
            .0)
    }

    pub(super) fn unwrap(&mut self, token: &[u8]) -> Result<Vec<u8>, String> {
        let Self { library, context, .. } = self;
        // SAFETY: as in `accept`.
        Ok(library
            .run(|minor, out| unsafe {
                (library.gss_unwrap)(minor, *context, &buffer(token), out, null(), null())
            })?
            .0)
    }

    pub(super) fn peer_name(&mut self) -> Result<String, String> {
        let Self { library, peer, .. } = self;
        // SAFETY: as in `accept`.
        let (name, _) =
            library.run(|minor, out| unsafe { (library.gss_display_name)(minor, *peer, out, null()) })?;
        String::from_utf8(name).map_err(|_| "the client's name is not UTF-8".into())
    }

    fn new(library: &Arc<Library>, source: &Source, usage: c_int) -> Result<Self, String> {
        let mut own =
            Self { library: library.clone(), credential: null_mut(), peer: null_mut(), context: null_mut() };
        // The peer is not known yet, so its place holds our own name for a moment.
        own.set_peer(source.principal.as_deref().map(|name| (name, PRINCIPAL_NAME)))?;
        let texts = source.store.iter().flat_map(|(key, value)| [*key, value]).map(CString::new);
        let texts = texts.collect::<Result<Vec<_>, _>>().map_err(|_| "a path holds a NUL")?;
        let pairs: Vec<_> = texts.chunks(2).map(|pair| [pair[0].as_ptr(), pair[1].as_ptr()]).collect();
        let (store, kerberos) = (List(pairs.len() as u32, pairs.as_ptr(), PhantomData), identifier(KERBEROS));
        let (store, mechanisms) =
            (Some(&store).filter(|_| !pairs.is_empty()), List(1, &kerberos, PhantomData));
        // SAFETY: the lists and the texts that they point to outlive the call, and what is left out is optional.
        library.run(|minor, _| unsafe {
            (library.gss_acquire_cred_from)(
                minor,
                own.peer,
                INDEFINITE,
                &mechanisms,
                usage,
                store,
                &mut own.credential,
                null(),
                null(),
            )
        })?;
        Ok(own)
    }

    fn set_peer(&mut self, name: Option<(&str, &[u8])>) -> Result<(), String> {
        let Self { library, peer, .. } = self;
        // SAFETY: the handle is the library's own or null, and is null afterwards.
        unsafe { (library.gss_release_name)(&mut 0, peer) };
        let Some((text, kind)) = name else { return Ok(()) };
        // SAFETY: all arguments are references.
        library
            .run(|minor, _| unsafe {
                (library.gss_import_name)(minor, &buffer(text.as_bytes()), &identifier(kind), peer)
            })
            .map(drop)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: each handle is the library's own or null, which these calls take, and none is used again.
        unsafe {
            (self.library.gss_delete_sec_context)(&mut 0, &mut self.context, null());
            (self.library.gss_release_name)(&mut 0, &mut self.peer);
            (self.library.gss_release_cred)(&mut 0, &mut self.credential);
        }
    }
}

fn buffer(bytes: &[u8]) -> Lent<'_, usize> {
    Lent(bytes.len(), bytes.as_ptr(), PhantomData)
}

fn identifier(bytes: &[u8]) -> Lent<'_, u32> {
    Lent(bytes.len() as u32, bytes.as_ptr(), PhantomData)
}

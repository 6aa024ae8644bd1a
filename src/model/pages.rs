//! Gives back the memory that is no longer needed.

/// glibc would keep what is freed, such as the copies of the weights that loading makes.
pub(super) fn release_freed() {
    // SAFETY: it touches only memory that is already free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Lets go of the pages that hold `carried`, once it has been parsed or copied. They come back if read again.
///
/// # Safety
///
/// `carried` must come from `include_bytes!`. Pages that no file backs would come back as zeros.
#[cfg(target_os = "linux")]
pub(super) unsafe fn release(carried: &'static [u8]) {
    // A multiple of every page size in use.
    const PAGE: usize = 1 << 16;
    let Some(aligned) = carried.get(carried.as_ptr().align_offset(PAGE)..) else { return };
    let (start, length) = (aligned.as_ptr().cast_mut().cast(), aligned.len() / PAGE * PAGE);
    // SAFETY: these are whole pages of read-only data mapped from the executable. Failure only leaves them in place.
    unsafe { rustix::mm::madvise(start, length, rustix::mm::Advice::LinuxDontNeed) }.ok();
}

#[cfg(not(target_os = "linux"))]
pub(super) unsafe fn release(_: &'static [u8]) {}
